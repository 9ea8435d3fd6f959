<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" allowed_cpuset="0x39" allowed_nodeset="0x1" cpuset="0x39" complete_cpuset="0x3f" nodeset="0x1" complete_nodeset="0x1">
    <object type="NUMANode" os_index="0" local_memory="8589934592" cpuset="0x39" complete_cpuset="0x3f" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="L2Cache" cache_size="2097152" depth="2" cache_type="0" cpuset="0x39" complete_cpuset="0x39" nodeset="0x1" complete_nodeset="0x1">
      <object type="Core" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="Core" os_index="1" cpuset="0x8" complete_cpuset="0x8" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="Core" os_index="2" cpuset="0x10" complete_cpuset="0x10" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="Core" os_index="3" cpuset="0x20" complete_cpuset="0x20" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" os_index="5" cpuset="0x20" complete_cpuset="0x20" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
    </object>
  </object>
</topology>
