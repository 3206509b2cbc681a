inputs:
  ratings:
    sql: SELECT rating_id, date, ticker, rating FROM ratings WHERE desk = 'value' ORDER BY rating_id
    url_env: FUND_DB
    id: rating_id
    asset: fund/ratings
    poll_minutes: 0.25            # quick, so that you see an edit arrive

prices:
  source: python:fund.database:closes
  asset: fund/prices

review_agent:
  weekly_reflection_enabled: true

# notify:
#   url_env: VALUE_DESK_URLS
