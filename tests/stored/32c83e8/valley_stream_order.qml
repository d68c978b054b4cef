<!DOCTYPE qgis>
<qgis version="3.22.0" labelsEnabled="0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" classificationMin="0" classificationMax="2" opacity="1">
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" minimumValue="0" maximumValue="2" clip="0">
          <item value="0" color="#ffffff" alpha="0" label="no stream" />
          <item value="1" color="#1f3d9a" alpha="255" label="order 1" />
          <item value="2" color="#0e1460" alpha="255" label="order 2" />
          <rampLegendSettings suffix="" useContinuousLegend="0" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
</qgis>
