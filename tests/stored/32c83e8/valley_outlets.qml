<!DOCTYPE qgis>
<qgis version="3.22.0" labelsEnabled="0">
  <renderer-v2 type="singleSymbol">
    <symbols>
      <symbol type="marker" name="0" alpha="1">
        <layer enabled="1" class="SimpleMarker">
          <Option type="Map">
            <Option name="name" value="circle" type="QString" />
            <Option name="color" value="122,20,16,255" type="QString" />
            <Option name="outline_color" value="255,255,255,255" type="QString" />
            <Option name="outline_width" value="0.2" type="QString" />
            <Option name="size" value="2" type="QString" />
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option name="properties" type="Map">
                <Option name="size" type="Map">
                  <Option name="active" value="true" type="bool" />
                  <Option name="expression" value="if(sqrt(&quot;area_m2&quot;) * 1000 / @map_scale &lt; 0, 0, clamp(1.4, sqrt(&quot;area_m2&quot;) * 1000 / @map_scale / 2, 2.4))" type="QString" />
                  <Option name="type" value="3" type="int" />
                </Option>
              </Option>
              <Option name="type" value="collection" type="QString" />
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
</qgis>
