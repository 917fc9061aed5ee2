AnalysisType: rule
RuleID: AWS.ManyAccountsFail
DisplayName: Many Accounts Fail
Filename: many_accounts_fail.py
Enabled: true
Severity: High
LogTypes:
  - AWS.CloudTrail
Reports:
  MITRE ATT&CK:
    - TA0006:T1110.003
