version: 1
refs:
  SHOP_API_KEY: not-a-real-key
