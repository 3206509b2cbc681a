# Every key is optional. Commented keys show their default. Paths are relative to this file.

timezone: America/New_York        # of the weekly schedule, and of an --as-of time with no offset
# as_of: null                     # a date at which this home's clock stands still

decision_log:
  path: data/reflections/decision_log.md
  max_entries: null               # resolved entries kept in the markdown; Parquet keeps them all
  same_ticker: 5                  # past analyses of the ticker in a context block
  cross_ticker: 3                 # reflections on other tickers in a context block
  # max_context_chars: 40000      # long theses are shortened to keep the block within this
  # resolved_field: false         # true adds resolved:DATE to each tag, for the newest TradingAgents

imports:
  columns: {}                     # our name: your header, e.g. {ticker: Stock Code}
  day_first: null                 # true reads 03/04/2024 as 3 April; null refuses to guess
  timezone: null                  # of times with no offset; null takes the exchange's
  default_rating: null            # for files with no rating column, e.g. Buy
  # ratings: {}                   # your own words for ratings, e.g. {bullish: Buy, bearish: Sell}
  # aliases: {}                   # names that are one source, e.g. {BofA: Bank of America}
  # decimal: null                 # "." or ","; settles numbers such as 1.234
  # sheet: null                   # the worksheet to read, where a workbook has several
  # encoding: null                # of CSV files that are neither Unicode nor Western, e.g. gbk
  # kind: null                    # picks or fills; settles a file that could be either
  # format: null                  # forces a broker's format, e.g. schwab; guess turns the formats off
  # default_ticker: null          # for a file with no ticker column, e.g. AAPL
  # multipliers: {}               # of contracts whose file does not tell, e.g. {FDAX: 25}
  # shorts: null                  # true lets any sale from flat open a short; false only one that says so

inputs: {}                        # tables that each run mirrors, each under a name of yours:
#   ratings:
#     sql: SELECT * FROM ratings  # or python: module:function, or file: a path
#     url_env: FUND_DB            # the variable that holds the query's SQLAlchemy URL
#     id: rating_id               # optional: the column that tells its rows apart
#     asset: fund/ratings         # optional: the Dagster asset that writes it
#     poll_minutes: 5             # how often the sensor looks; 60 with an asset, and 0 for never

prices:
  source: yahoo                   # or a folder of per-ticker files, one long file, or python:module:function
  # asset: null                   # the Dagster asset that writes them, e.g. fund/prices
  # vouched: {}                   # flagged moves that are real, e.g. {ACME: [2024-03-06]}
  # max_concurrency: 4            # Yahoo requests at a time

returns:
  holding_days: 5                 # sessions from entry to exit
  extra_horizons: [1, 21, 63]     # also measured, as return_21d, alpha_21d and so on
  entry: same_close               # or next_close: the first session after the decision's date
  benchmark: SPY                  # for listings whose suffix names no other; coins take BTC-USD
  benchmarks: {}                  # by suffix or ticker, e.g. {.L: ISF.L, NVDA: SMH, crypto: ETH-USD}
  cost_bps: 0                     # of a round trip, for the leaderboards' alpha after costs

llm:
  provider: rules                 # rules asks no model; anthropic and openai are sent your theses, and cost money
                                  # auto is anthropic for picks with a thesis, whenever ANTHROPIC_API_KEY is set
  model: claude-haiku-4-5
  # base_url: null                # with openai, any compatible server, e.g. http://localhost:11434/v1
  # api_key_env: null             # the variable that holds that server's key; OPENAI_API_KEY goes only to OpenAI
  daily_budget_usd: 5             # across all runs of a UTC day
  # input_usd_per_mtok: 1         # the model's prices; known for today's Claude models, needed for others
  # output_usd_per_mtok: 5
  # max_concurrency: 8            # calls at a time
  # batch_threshold: 500          # this many reflections or more go through Message Batches
  # max_tokens: null              # for a reply and the thinking before it; null learns what the model needs
  # max_thesis_chars: 12000       # a longer thesis is shortened in prompts, and stored whole

review_agent:
  # Move a lesson's confidence at each close, and report on each week
  instant_reflection_enabled: true
  weekly_reflection_enabled: true
  weekly_reflection_day: 0        # 0 is Monday
  weekly_reflection_hour: 8
  mirror_avoid_lessons: true      # a loss raises an [Avoid] lesson, since it bears it out

  # Rank lessons from another market regime lower. Wait for 50 closed trades.
  regime_aware_enabled: false
  regime_mismatch_factor: 0.4

  # Keep mistakes in memory, and rank them higher
  bias_protection_enabled: true
  max_positive_ratio: 0.7
  negative_confidence_boost: 1.15

  # Favour opinion in a trend and facts otherwise. Wait for 50 closed trades.
  fact_subjective_split_enabled: false
  trending_subjective_boost: 1.3
  ranging_factual_boost: 1.3

  # Grade the picker's prompt each week, and suggest edits for a person to apply
  prompt_meta_reflection_enabled: true
  prompt_optimization_dir: logs/prompt_optimization
  # fincot_steps: [Trend Confirmation, Entry Signal, Sentiment Check, Review Match, Risk Calculation, Final Decision]

  # offer_unproven_lessons: false # true words every matching lesson as an order, even a coin flip
  max_lessons: 200                # active at a time
  similarity_threshold: 0.5       # how alike a market must be for a lesson to match
  win_measure: alpha              # or return, which counts a rising market as skill
  language: en                    # or zh, for Chinese regime labels

findings:
  false_alarm_rate: 0.05          # how often a picker with no habit at all may be told of one
  ignore: []                      # columns that are never searched, e.g. [grade, thesis]
  trust: []                       # columns that look like hindsight, but are known before the call

reference:
  tickers: null                   # a file with a ticker and any other columns, such as sector or benchmark
  earnings: null                  # a file with a ticker and a date for each earnings report
  actions: null                   # a file of renames and delistings: ticker, date, action and value

notify:
  url_env: null                   # the variable that holds Apprise URLs, for the report, findings and failures
  theses: false                   # true also sends the report's theses, and the model's reading of them

# execution:
#   executor: in_process          # or celery, to fan out over workers
#   broker_url: redis://localhost:6379/0
