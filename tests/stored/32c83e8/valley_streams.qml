<!DOCTYPE qgis>
<qgis version="3.22.0" labelsEnabled="0">
  <renderer-v2 type="singleSymbol">
    <symbols>
      <symbol type="line" name="0" alpha="1">
        <layer enabled="1" class="SimpleLine">
          <Option type="Map">
            <Option name="line_color" value="26,76,170,255" type="QString" />
            <Option name="capstyle" value="round" type="QString" />
            <Option name="joinstyle" value="round" type="QString" />
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option name="properties" type="Map">
                <Option name="outlineWidth" type="Map">
                  <Option name="active" value="true" type="bool" />
                  <Option name="expression" value="0.25 * &quot;strahler&quot;" type="QString" />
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
