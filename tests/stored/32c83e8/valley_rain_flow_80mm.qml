<!DOCTYPE qgis>
<qgis version="3.22.0" labelsEnabled="0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" classificationMin="100.0" classificationMax="100.0" opacity="1">
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" minimumValue="100.0" maximumValue="100.0" clip="0">
          <item value="100.0" color="#ffffff" alpha="0" label="up to 100 m³" />
          <item value="inf" color="#46599c" alpha="255" label="over 100 m³" />
          <rampLegendSettings suffix="" useContinuousLegend="0" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
</qgis>
