<?xml version="1.0" encoding="UTF-8"?>
<BPELSuitcase>
  <BPELProcess id="BpelKickoff" src="BpelKickoff.bpel">
    <partnerLinkBindings>
      <partnerLinkBinding name="client">
        <property name="wsdlLocation">BpelKickoff.wsdl</property>
      </partnerLinkBinding>
      <partnerLinkBinding name="Myself">
        <property name="wsdlLocation">BpelKickoff.wsdl</property>
        <!-- An address that names the process itself is never called over HTTP: the invoke continues the chain. -->
        <property name="wsdlRuntimeLocation">http://localhost:80/orabpel/default/BpelKickoff/BpelKickoff?wsdl</property>
      </partnerLinkBinding>
    </partnerLinkBindings>
  </BPELProcess>
</BPELSuitcase>
