databases:
  shop:
    url: postgresql://sqlward@db/shop
    password: ${READER_PASSWORD}
    roles:
      analyst: {}
callers:
  analyst:
    role: analyst
    token: ${ANALYST_TOKEN}
http:
  allowed_hosts: [sqlward]
