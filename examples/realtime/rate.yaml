# export TOWPATH_SECRET_RATE_TOKEN=$(openssl rand -hex 16)
# towpath apply rate.yaml
# towpath serve &
# towpath deploy rate
# curl -H "Authorization: Bearer $TOWPATH_SECRET_RATE_TOKEN" -d '{"id": "007", "plan": "gold", "seconds": 95}' 127.0.0.1:9000
# towpath traffic rate
kind: workflow
name: rate
description: Prices a call, books it and answers with the charge.
mode: realtime
steps:
  - id: tariffs
    uses: read
    with: {path: tariffs.csv}
  - uses: listen
    with:
      port: 9000
      token: ${secrets.rate_token}
      example: {id: "007", plan: gold, seconds: 95}
  - uses: join
    from: [listen, tariffs]
    with: {keys: [plan]}
  - uses: validate
    with:
      rules: {the plan is known: cents_a_second is not null}
  - uses: derive
    with:
      columns: {cents: "round(seconds * cents_a_second, 2)"}
  - uses: select
    with: {columns: [id, plan, seconds, cents]}
  - uses: write
    with: {path: out/charges.csv}
  - uses: output
