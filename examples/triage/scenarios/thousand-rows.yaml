version: 1
description: Of 1,000 rows as a spreadsheet saves them, one can't be sorted, and the rest are kept
setup: |
  printf '\357\273\277Support export;\r\n;\r\nid;text\r\n' > tickets.csv
  printf '%s;I was charged twice, again\r\n' $(seq 999) >> tickets.csv
  printf '1000;=HYPERLINK(A1)\r\n' >> tickets.csv
model:
  sort:
    - {done: Billing., outputs: {team: billing, urgent: true, quote: charged twice}, times: 999}
  sort[1000]:
    - blocked: This is not a ticket.
expect:
  outputs: {urgent: 999, unsorted: ["1000"]}
  files:
    triaged.csv: {contains: "1000,unsorted,,'=HYPERLINK(A1)"}
