<gpu id="0000$address">
  <product_name>NVIDIA H100 80GB HBM3</product_name> <persistence_mode>Enabled</persistence_mode>
  <serial>$serial</serial> <uuid>$uuid</uuid> <minor_number>$minor</minor_number> <vbios_version>96.00.99.00.01</vbios_version>
  <mig_mode><current_mig>Disabled</current_mig><pending_mig>Disabled</pending_mig></mig_mode>
  <c2c_mode>Disabled</c2c_mode> <gpu_recovery_action>None</gpu_recovery_action>
  <gpu_virtualization_mode><virtualization_mode>None</virtualization_mode></gpu_virtualization_mode>
  <pci>
    <pci_bus_id>0000$address</pci_bus_id> <replay_counter>0</replay_counter> <rx_util>0 KB/s</rx_util>
    <pci_gpu_link_info>
      <pcie_gen><max_link_gen>5</max_link_gen><current_link_gen>5</current_link_gen></pcie_gen>
      <link_widths><current_link_width>16x</current_link_width></link_widths>
    </pci_gpu_link_info>
  </pci>
  <fan_speed>N/A</fan_speed>
  <clocks_event_reasons_counters>
    <clocks_event_reasons_counters_sw_power_cap>1500000 us</clocks_event_reasons_counters_sw_power_cap>
    <clocks_event_reasons_counters_sync_boost>0 us</clocks_event_reasons_counters_sync_boost>
    <clocks_event_reasons_counters_sw_therm_slowdown>0 us</clocks_event_reasons_counters_sw_therm_slowdown>
    <clocks_event_reasons_counters_hw_therm_slowdown>0 us</clocks_event_reasons_counters_hw_therm_slowdown>
    <clocks_event_reasons_counters_hw_power_brake>0 us</clocks_event_reasons_counters_hw_power_brake>
  </clocks_event_reasons_counters>
  <fb_memory_usage><total>81559 MiB</total><reserved>479 MiB</reserved><used>1 MiB</used></fb_memory_usage>
  <utilization><gpu_util>$utilization %</gpu_util><memory_util>43 %</memory_util></utilization>
  <ecc_mode><current_ecc>Enabled</current_ecc><pending_ecc>Enabled</pending_ecc></ecc_mode>
  <ecc_errors>
    <volatile><dram_correctable>0</dram_correctable><dram_uncorrectable>0</dram_uncorrectable></volatile>
    <aggregate>
      <sram_correctable>1</sram_correctable><dram_correctable>2</dram_correctable>
      <sram_uncorrectable>N/A</sram_uncorrectable><dram_uncorrectable>0</dram_uncorrectable>
    </aggregate>
  </ecc_errors>
  <retired_pages>
    <multiple_single_bit_retirement><retired_count>N/A</retired_count></multiple_single_bit_retirement>
    <double_bit_retirement><retired_count>N/A</retired_count></double_bit_retirement>
    <pending_retirement>N/A</pending_retirement>
  </retired_pages>
  <remapped_rows>
    <remapped_row_corr>0</remapped_row_corr> <remapped_row_unc>0</remapped_row_unc>
    <remapped_row_pending>No</remapped_row_pending> <remapped_row_failure>No</remapped_row_failure>
  </remapped_rows>
  <temperature><gpu_temp>61 C</gpu_temp><gpu_temp_tlimit>26 C</gpu_temp_tlimit><memory_temp>68 C</memory_temp></temperature>
  <gpu_power_readings>
    <average_power_draw>612.50 W</average_power_draw> <instant_power_draw>400.00 W</instant_power_draw>
    <current_power_limit>700.00 W</current_power_limit>
  </gpu_power_readings>
  <clocks><sm_clock>1980 MHz</sm_clock><mem_clock>2619 MHz</mem_clock></clocks>
  <max_clocks><sm_clock>1980 MHz</sm_clock><mem_clock>2619 MHz</mem_clock></max_clocks>
  <fabric><state>Completed</state><status>Success</status></fabric>
  <processes></processes>
</gpu>
