version: 1.2
file_type: technique-administration
name: example
domain: enterprise-attack
techniques:
  - technique_id: T1003.001
    detection:
      - applicable_to: [workstations]
        score_logbook:
          - {date: 2026-01-15, score: 2}
          - {date: 2026-06-01, score: 4}
      - applicable_to: [servers]
        score_logbook:
          - {date: 2026-03-10, score: 1}
  - technique_id: T1105
    detection:
      applicable_to: [all]
      score_logbook:
        - {date: null, score: -1}
        - {date: 2026-02-02, score: 3}
