title: Run key that points into a user's folder
id: 9c3d7a42-1e8b-4f06-b5a9-3e2f6d8c7b20
status: test
logsource:
  product: windows
  category: registry_set
detection:
  selection:
    TargetObject|contains: '\CurrentVersion\Run\'
    Details|contains: '\AppData\'
  condition: selection
level: medium
tags:
  - attack.persistence
  - attack.t1547.001
