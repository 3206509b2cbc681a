name: DEGIRO
exported: Inbox > Transactions > Export, in English, Dutch or German
recognised_by: [Product | Produkt, ISIN, Quantity | Aantal | Anzahl, Price | Koers | Kurs, Date | Datum]
columns:
  date: Date | Datum
  time: Time | Tijd | Uhrzeit
  ticker: ISIN
  size: Quantity | Aantal | Anzahl
  price: Price | Koers | Kurs
  currency: after Price | after Koers | after Kurs
  cash: Local value | Lokale waarde | Wert in Lokal*
  rate: Exchange rate | Wisselkoers | Wechselkurs
fees: [Transaction and* | Transaction cost* | Transactiekosten* | Transaktions*, AutoFX*]
fee_sign: negative
converted: [fees]
usual_timezone: Europe/Amsterdam
day_first: true
