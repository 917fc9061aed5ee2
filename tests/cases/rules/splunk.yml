name: Many Accounts Fail
id: 33333333-3333-4333-8333-333333333333
status: production
type: TTP
data_source:
- Sysmon EventID 1 AND Sysmon EventID 3
- CrowdStrike ProcessRollup2
search: '| tstats count from datamodel=Endpoint.Processes'
how_to_implement: Collect the logs.
tags:
  asset_type: Endpoint
  mitre_attack_id:
  - T1110
  - T1110.003
