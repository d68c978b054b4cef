<!DOCTYPE qgis>
<qgis version="3.22.0" labelsEnabled="0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" classificationMin="0.0" classificationMax="1.0" opacity="1">
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" minimumValue="0.0" maximumValue="1.0" clip="0">
          <item value="0.0" color="#ffffff" alpha="0" label="dry" />
          <item value="0.05" color="#a5e3f5" alpha="255" label="0 – 0.05 m" />
          <item value="0.1" color="#74d0f0" alpha="255" label="0.05 – 0.1 m" />
          <item value="0.2" color="#45bbea" alpha="255" label="0.1 – 0.2 m" />
          <item value="0.5" color="#1ea2e0" alpha="255" label="0.2 – 0.5 m" />
          <item value="1.0" color="#0b85d0" alpha="255" label="0.5 – 1 m" />
          <item value="inf" color="#0668bd" alpha="255" label="1 – 2 m" />
          <rampLegendSettings suffix="" useContinuousLegend="0" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
</qgis>
