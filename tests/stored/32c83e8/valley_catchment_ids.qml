<!DOCTYPE qgis>
<qgis version="3.22.0" labelsEnabled="0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" classificationMin="0" classificationMax="3" opacity="1">
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" minimumValue="0" maximumValue="3" clip="0">
          <item value="0" color="#ffffff" alpha="0" label="none" />
          <item value="1" color="#4a7fd4" alpha="255" label="1" />
          <item value="2" color="#b5c44a" alpha="255" label="2" />
          <item value="3" color="#d9596b" alpha="255" label="3" />
          <rampLegendSettings suffix="" useContinuousLegend="0" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
</qgis>
