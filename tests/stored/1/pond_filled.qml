<!DOCTYPE qgis>
<qgis version="3.22.0" labelsEnabled="0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" classificationMin="3.0" classificationMax="9.0" opacity="1">
      <rastershader>
        <colorrampshader colorRampType="INTERPOLATED" minimumValue="3.0" maximumValue="9.0" clip="0">
          <item value="3.0" color="#c5dab6" alpha="255" label="3 m" />
          <item value="4.2" color="#e0e8c6" alpha="255" label="4.2 m" />
          <item value="5.4" color="#f5efd3" alpha="255" label="5.4 m" />
          <item value="6.6" color="#ecd9b8" alpha="255" label="6.6 m" />
          <item value="7.8" color="#dcc2a8" alpha="255" label="7.8 m" />
          <item value="9.0" color="#f7f2ee" alpha="255" label="9 m" />
          <rampLegendSettings suffix=" m" useContinuousLegend="0" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
    <rasterresampler zoomedInResampler="bilinear" zoomedOutResampler="bilinear" maxOversampling="2" />
  </pipe>
</qgis>
