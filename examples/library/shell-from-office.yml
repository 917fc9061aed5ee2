title: Command shell started by an Office program
id: 5b1f0c1e-6a57-4a53-9d0e-0c7a4f2d9e11
status: test
logsource:
  product: windows
  category: process_creation
detection:
  selection:
    ParentImage|endswith: ['\winword.exe', '\excel.exe']
    Image|endswith: '\cmd.exe'
  condition: selection
level: high
tags:
  - attack.execution
  - attack.t1059.003
