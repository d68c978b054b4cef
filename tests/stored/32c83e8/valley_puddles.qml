<!DOCTYPE qgis>
<qgis version="3.22.0" labelsEnabled="1">
  <renderer-v2 type="singleSymbol">
    <symbols>
      <symbol type="fill" name="0" alpha="1">
        <layer enabled="1" class="SimpleFill">
          <Option type="Map">
            <Option name="color" value="100,184,228,110" type="QString" />
            <Option name="outline_color" value="15,90,163,255" type="QString" />
            <Option name="outline_width" value="0.2" type="QString" />
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option name="properties" type="Map">
                <Option name="outlineWidth" type="Map">
                  <Option name="active" value="true" type="bool" />
                  <Option name="expression" value="0.2" type="QString" />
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
  <labeling type="simple">
    <settings>
      <text-style fieldName="if(sqrt(&quot;area_m2&quot;) * 1000 / @map_scale &gt; 7, '#' || &quot;id&quot; || char(10) || format_number(&quot;volume_m3&quot;, if(&quot;volume_m3&quot; &lt; 10, 2, 0)) || ' m³', NULL)" isExpression="1" fontFamily="Sans Serif" fontWeight="50" fontSize="9" textColor="8,48,107,255" textOpacity="1">
        <text-buffer bufferDraw="1" bufferSize="0.7" bufferColor="255,255,255,255" bufferOpacity="0.85" />
      </text-style>
      <text-format multilineAlign="1" />
      <placement placement="4" dist="1.5" distUnits="MM" />
      <rendering drawLabels="1" obstacle="0" />
    </settings>
  </labeling>
</qgis>
