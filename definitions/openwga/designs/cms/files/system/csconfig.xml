<de.innovationgate.wga.common.beans.csconfig.v5.CSConfig>
  <jobDefinitions>
    <de.innovationgate.wga.common.beans.csconfig.v1.JobDefinition>
      <__name>Linkchecker</__name>
      <__description>An OpenWGA script job, every five minutes.</__description>
      <__resource>jobs:linkchecker</__resource>
      <__type>1</__type>
      <schedule>0 0/5 * * * ?</schedule>
    </de.innovationgate.wga.common.beans.csconfig.v1.JobDefinition>
    <de.innovationgate.wga.common.beans.csconfig.v1.JobDefinition>
      <__name>Reindex</__name>
      <__description>An OpenWGA job with no schedule, which runs only by hand.</__description>
      <__resource>jobs:reindex</__resource>
      <__type>1</__type>
    </de.innovationgate.wga.common.beans.csconfig.v1.JobDefinition>
  </jobDefinitions>
</de.innovationgate.wga.common.beans.csconfig.v5.CSConfig>
