<!DOCTYPE qgis>
<qgis version="3.22.0" labelsEnabled="0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" classificationMin="0" classificationMax="0.8" opacity="1">
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" minimumValue="0" maximumValue="0.8" clip="0">
          <item value="0" color="#ffffff" alpha="0" label="none" />
          <item value="0.2" color="#fed98e" alpha="255" label="0 – 0.2" />
          <item value="0.4" color="#fdae4f" alpha="255" label="0.2 – 0.4" />
          <item value="0.6" color="#f07a24" alpha="255" label="0.4 – 0.6" />
          <item value="0.8" color="#c9480b" alpha="255" label="0.6 – 0.8" />
          <item value="inf" color="#8c2d04" alpha="255" label="0.8 – 1" />
          <rampLegendSettings suffix="" useContinuousLegend="0" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
</qgis>
