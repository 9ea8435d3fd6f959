<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" allowed_cpuset="0xfffff" allowed_nodeset="0x1" cpuset="0xfffff" complete_cpuset="0xfffff" nodeset="0x1" complete_nodeset="0x1">
    <object type="NUMANode" os_index="0" local_memory="34359738368" cpuset="0xfffff" complete_cpuset="0xfffff" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="L3Cache" cache_size="25165824" depth="3" cache_type="0" cpuset="0xfffff" complete_cpuset="0xfffff" nodeset="0x1" complete_nodeset="0x1">
      <object type="L2Cache" cache_size="2097152" depth="2" cache_type="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
        <object type="Core" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
          <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
      </object>
      <object type="L2Cache" cache_size="2097152" depth="2" cache_type="0" cpuset="0xc" complete_cpuset="0xc" nodeset="0x1" complete_nodeset="0x1">
        <object type="Core" os_index="1" cpuset="0xc" complete_cpuset="0xc" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x1" complete_nodeset="0x1"/>
          <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
      </object>
      <object type="L2Cache" cache_size="2097152" depth="2" cache_type="0" cpuset="0x30" complete_cpuset="0x30" nodeset="0x1" complete_nodeset="0x1">
        <object type="Core" os_index="2" cpuset="0x30" complete_cpuset="0x30" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x1" complete_nodeset="0x1"/>
          <object type="PU" os_index="5" cpuset="0x20" complete_cpuset="0x20" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
      </object>
      <object type="L2Cache" cache_size="2097152" depth="2" cache_type="0" cpuset="0xc0" complete_cpuset="0xc0" nodeset="0x1" complete_nodeset="0x1">
        <object type="Core" os_index="3" cpuset="0xc0" complete_cpuset="0xc0" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="6" cpuset="0x40" complete_cpuset="0x40" nodeset="0x1" complete_nodeset="0x1"/>
          <object type="PU" os_index="7" cpuset="0x80" complete_cpuset="0x80" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
      </object>
      <object type="L2Cache" cache_size="2097152" depth="2" cache_type="0" cpuset="0x300" complete_cpuset="0x300" nodeset="0x1" complete_nodeset="0x1">
        <object type="Core" os_index="4" cpuset="0x300" complete_cpuset="0x300" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="8" cpuset="0x100" complete_cpuset="0x100" nodeset="0x1" complete_nodeset="0x1"/>
          <object type="PU" os_index="9" cpuset="0x200" complete_cpuset="0x200" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
      </object>
      <object type="L2Cache" cache_size="2097152" depth="2" cache_type="0" cpuset="0xc00" complete_cpuset="0xc00" nodeset="0x1" complete_nodeset="0x1">
        <object type="Core" os_index="5" cpuset="0xc00" complete_cpuset="0xc00" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="10" cpuset="0x400" complete_cpuset="0x400" nodeset="0x1" complete_nodeset="0x1"/>
          <object type="PU" os_index="11" cpuset="0x800" complete_cpuset="0x800" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
      </object>
      <object type="L2Cache" cache_size="2097152" depth="2" cache_type="0" cpuset="0xf000" complete_cpuset="0xf000" nodeset="0x1" complete_nodeset="0x1">
        <object type="Core" os_index="6" cpuset="0x1000" complete_cpuset="0x1000" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="12" cpuset="0x1000" complete_cpuset="0x1000" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
        <object type="Core" os_index="7" cpuset="0x2000" complete_cpuset="0x2000" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="13" cpuset="0x2000" complete_cpuset="0x2000" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
        <object type="Core" os_index="8" cpuset="0x4000" complete_cpuset="0x4000" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="14" cpuset="0x4000" complete_cpuset="0x4000" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
        <object type="Core" os_index="9" cpuset="0x8000" complete_cpuset="0x8000" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="15" cpuset="0x8000" complete_cpuset="0x8000" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
      </object>
      <object type="L2Cache" cache_size="2097152" depth="2" cache_type="0" cpuset="0xf0000" complete_cpuset="0xf0000" nodeset="0x1" complete_nodeset="0x1">
        <object type="Core" os_index="10" cpuset="0x10000" complete_cpuset="0x10000" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="16" cpuset="0x10000" complete_cpuset="0x10000" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
        <object type="Core" os_index="11" cpuset="0x20000" complete_cpuset="0x20000" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="17" cpuset="0x20000" complete_cpuset="0x20000" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
        <object type="Core" os_index="12" cpuset="0x40000" complete_cpuset="0x40000" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="18" cpuset="0x40000" complete_cpuset="0x40000" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
        <object type="Core" os_index="13" cpuset="0x80000" complete_cpuset="0x80000" nodeset="0x1" complete_nodeset="0x1">
          <object type="PU" os_index="19" cpuset="0x80000" complete_cpuset="0x80000" nodeset="0x1" complete_nodeset="0x1"/>
        </object>
      </object>
    </object>
  </object>
  <cpukind cpuset="0xff000">
    <info name="FrequencyMaxMHz" value="3500"/>
  </cpukind>
  <cpukind cpuset="0xf0f">
    <info name="FrequencyMaxMHz" value="4600"/>
  </cpukind>
  <cpukind cpuset="0xf0">
    <info name="FrequencyMaxMHz" value="4700"/>
  </cpukind>
</topology>
