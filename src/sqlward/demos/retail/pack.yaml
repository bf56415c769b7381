# Sales reports for a chain of stores. Only sales count in them: no returns or exchanges.
version: 1
description: Sales reports, business insights, product search and recommendations, for one store at a time.

indexes:
  products: {table: products, key: product_id, text: [product_name, brand, product_description, tags]}

fragments:
  sales_in_period: >-
    t.store_id = :store_id AND t.transaction_type = 'sale'
    AND t.transaction_date >= :start_date AND t.transaction_date < :day_after
  # Lines are summed by product before anything else is joined, so that no total is counted twice.
  sold_by_product: |
    SELECT i.product_id, sum(i.quantity) AS quantity, sum(i.total_price) AS revenue
    FROM sales_transactions t
    JOIN sales_transaction_items i ON i.transaction_id = t.transaction_id
    WHERE {{sales_in_period}}
    GROUP BY i.product_id
  spent_by_customer: |
    SELECT t.customer_id, count(*) AS transactions, sum(t.total_amount) AS spent, max(t.transaction_date) AS latest
    FROM sales_transactions t
    WHERE {{sales_in_period}}
    GROUP BY t.customer_id
  sales_by_day: |
    SELECT CAST(t.transaction_date AS DATE) AS sales_date, count(*) AS transactions, sum(t.total_amount) AS revenue
    FROM sales_transactions t
    WHERE {{sales_in_period}}
    GROUP BY 1
  on_sale: SELECT product_id FROM products WHERE store_id = :store_id AND is_active
  with_category: LEFT JOIN product_categories c ON c.category_id = p.category_id
  details: >-
    p.product_id, p.product_name, p.brand, p.price, p.product_description, p.current_stock, p.rating_average,
    p.rating_count, p.tags, c.category_name
  recommended: >-
    p.product_id, p.product_name, p.brand, p.price, p.product_description, p.rating_average, p.rating_count,
    c.category_name
  found: FROM products p {{with_category}} WHERE p.store_id = :store_id AND p.product_id IN (:keys)

tools:
  execute_sales_query:
    description: A store's sales over a range of days, as a ready report or by your own SQL. Returns are left out.
    parameters:
      store_id: &store_id
        required: true
        pattern: ^[A-Za-z0-9_-]+$
        maximum: 50
        choices_from: SELECT store_id FROM stores WHERE is_active ORDER BY store_id
      query_type: {default: daily_sales}
      start_date: {type: date, default: end_date - 29 days}
      end_date: {type: date, default: today, not_before: start_date, description: It counts whole}
      limit: {type: integer, default: 20, minimum: 1, maximum: 1000}
      query: {description: One SELECT for query_type custom. It sees only the store's rows}
    values:
      day_after: end_date + 1 day
      week_before: start_date - 7 days
    scope: &one_store
      parameter: store_id
      through: {sales_transaction_items.transaction_id: sales_transactions.transaction_id}
      setting: app.current_store_id
    metadata:
      query_type: "{query_type}"
      date_range: "{start_date} to {end_date}"
      store_id: "{store_id}"
      analysis_type: "{query_type}"
    choose: query_type
    cases:
      daily_sales:
        description: newest day first
        sql: |
          SELECT CAST(t.transaction_date AS DATE) AS sales_date,
                 count(*) AS transaction_count,
                 round(sum(t.total_amount), 2) AS total_revenue,
                 round(avg(t.total_amount), 2) AS avg_transaction_value,
                 count(DISTINCT t.customer_id) AS unique_customers
          FROM sales_transactions t
          WHERE {{sales_in_period}}
          GROUP BY 1
          ORDER BY sales_date DESC NULLS LAST
      top_products:
        description: by revenue
        sql: |
          SELECT p.product_name, p.brand, s.quantity AS total_quantity_sold, round(s.revenue, 2) AS total_revenue,
                 s.transactions AS transaction_count, round(s.price, 2) AS avg_price
          FROM (
            SELECT i.product_id, sum(i.quantity) AS quantity, sum(i.total_price) AS revenue,
                   count(DISTINCT i.transaction_id) AS transactions, avg(i.unit_price) AS price
            FROM sales_transactions t
            JOIN sales_transaction_items i ON i.transaction_id = t.transaction_id
            WHERE {{sales_in_period}}
            GROUP BY i.product_id
          ) s
          JOIN products p ON p.product_id = s.product_id AND p.store_id = :store_id
          ORDER BY total_revenue DESC NULLS LAST, p.product_name
          LIMIT :limit
      customer_analysis:
        description: top spenders
        sql: |
          SELECT c.customer_id, c.first_name || ' ' || c.last_name AS customer_name, c.loyalty_tier,
                 s.transactions AS transaction_count, round(s.spent, 2) AS total_spent,
                 round(s.spent / s.transactions, 2) AS avg_transaction_value,
                 CAST(s.latest AS DATE) AS last_purchase_date,
                 days_between(s.latest, CURRENT_DATE) AS days_since_last_purchase
          FROM ({{spent_by_customer}}) s
          JOIN customers c ON c.customer_id = s.customer_id AND c.store_id = :store_id
          ORDER BY total_spent DESC NULLS LAST, c.customer_id
          LIMIT :limit
      category_performance:
        sql: |
          SELECT coalesce(c.category_name, 'Uncategorized') AS category_name,
                 count(DISTINCT i.product_id) AS unique_products, sum(i.quantity) AS total_quantity_sold,
                 round(sum(i.total_price), 2) AS total_revenue, round(avg(i.unit_price), 2) AS avg_price,
                 count(DISTINCT i.transaction_id) AS transaction_count
          FROM sales_transactions t
          JOIN sales_transaction_items i ON i.transaction_id = t.transaction_id
          LEFT JOIN products p ON p.product_id = i.product_id AND p.store_id = :store_id
          LEFT JOIN product_categories c ON c.category_id = p.category_id
          WHERE {{sales_in_period}}
          GROUP BY 1
          ORDER BY total_revenue DESC NULLS LAST, 1
      sales_trends:
        description: 7-day average and growth, by calendar days
        # It reads a week further back than it shows, and its frames go by the day's number, not by rows.
        sql: |
          WITH days AS (
            SELECT CAST(t.transaction_date AS DATE) AS sales_date, count(*) AS transactions,
                   sum(t.total_amount) AS revenue
            FROM sales_transactions t
            WHERE t.store_id = :store_id AND t.transaction_type = 'sale'
              AND t.transaction_date >= :week_before AND t.transaction_date < :day_after
            GROUP BY 1
          ), numbered AS (
            SELECT sales_date, transactions, revenue, days_between(DATE '2000-01-01', sales_date) AS n FROM days
          ), compared AS (
            SELECT sales_date, transactions, revenue,
                   sum(revenue) OVER (ORDER BY n RANGE BETWEEN 6 PRECEDING AND CURRENT ROW) AS in_week,
                   sum(revenue) OVER (ORDER BY n RANGE BETWEEN 1 PRECEDING AND 1 PRECEDING) AS day_ago,
                   sum(revenue) OVER (ORDER BY n RANGE BETWEEN 7 PRECEDING AND 7 PRECEDING) AS week_ago
            FROM numbered
          )
          SELECT sales_date, round(revenue, 2) AS daily_revenue, transactions AS daily_transactions,
                 round(in_week / 7, 2) AS rolling_7day_avg,
                 round(100 * (revenue - day_ago) / nullif(round(day_ago, 2), 0), 2) AS day_over_day_growth_pct,
                 round(100 * (revenue - week_ago) / nullif(round(week_ago, 2), 0), 2) AS week_over_week_growth_pct
          FROM compared
          WHERE sales_date >= :start_date
          ORDER BY sales_date DESC NULLS LAST
      custom:
        sql_from: query

  generate_business_insights:
    description: An analysis of a store's sales over its latest days, today included.
    parameters:
      store_id: *store_id
      analysis_type: {default: summary}
      days: {type: integer, default: 30, minimum: 1, maximum: 365}
    values:
      day_after: tomorrow
      start_date: day_after - days days
      previous_start: start_date - days days
    scope: *one_store
    metadata:
      analysis_type: "{analysis_type}"
      period_days: "{days}"
      store_id: "{store_id}"
      start_date: "{start_date}"
    choose: analysis_type
    cases:
      summary:
        description: with the trend against as many days before
        parts:
          totals:
            shape: fields
            sql: |
              SELECT transactions AS total_transactions, customers AS unique_customers,
                     round(revenue, 2) AS total_revenue,
                     coalesce(round(revenue / nullif(transactions, 0), 2), 0) AS avg_transaction_value,
                     active_days, coalesce(round(revenue / nullif(active_days, 0), 2), 0) AS avg_daily_revenue,
                     coalesce(round(transactions / nullif(active_days, 0), 2), 0)
                       AS "insights.performance_indicators.transactions_per_day",
                     coalesce(round(revenue / nullif(customers, 0), 2), 0)
                       AS "insights.performance_indicators.revenue_per_customer"
              FROM (
                SELECT count(*) AS transactions, count(DISTINCT t.customer_id) AS customers,
                       coalesce(sum(t.total_amount), 0) AS revenue,
                       count(DISTINCT CAST(t.transaction_date AS DATE)) AS active_days
                FROM sales_transactions t
                WHERE {{sales_in_period}}
              ) s
          goods:
            shape: fields
            sql: |
              SELECT coalesce(sum(products), 0) AS products_sold, coalesce(sum(quantity), 0) AS total_items_sold,
                     max(category) FILTER (WHERE place = 1) AS top_category,
                     coalesce(round(max(revenue), 2), 0) AS top_category_revenue,
                     coalesce(round(sum(quantity) / nullif(
                       (SELECT count(*) FROM sales_transactions t WHERE {{sales_in_period}}), 0), 2), 0)
                       AS "insights.performance_indicators.items_per_transaction"
              FROM (
                SELECT category, products, quantity, revenue,
                       row_number() OVER (ORDER BY revenue DESC NULLS LAST, category) AS place
                FROM (
                  SELECT coalesce(c.category_name, 'Uncategorized') AS category, count(*) AS products,
                         sum(s.quantity) AS quantity, sum(s.revenue) AS revenue
                  FROM ({{sold_by_product}}) s
                  LEFT JOIN products p ON p.product_id = s.product_id AND p.store_id = :store_id
                  LEFT JOIN product_categories c ON c.category_id = p.category_id
                  GROUP BY 1
                ) categories
              ) ranked
          change:
            shape: fields
            sql: |
              SELECT CASE WHEN revenue = 0 AND earlier = 0 THEN 'no sales'
                          WHEN revenue > earlier * 1.02 THEN 'increasing'
                          WHEN revenue < earlier * 0.98 THEN 'decreasing'
                          ELSE 'stable' END AS "insights.revenue_trend",
                     round(100 * (revenue - earlier) / nullif(earlier, 0), 2) AS "insights.revenue_change_pct",
                     round(earlier, 2) AS "insights.previous_period_revenue",
                     earlier_customers AS "insights.customer_retention.previous_customers",
                     returned AS "insights.customer_retention.returned",
                     round(100 * returned / nullif(earlier_customers, 0), 2) AS "insights.customer_retention.rate_pct"
              FROM (
                SELECT coalesce(sum(spent), 0) AS revenue, coalesce(sum(spent_earlier), 0) AS earlier,
                       count(customer_id) FILTER (WHERE spent_earlier IS NOT NULL) AS earlier_customers,
                       count(customer_id) FILTER (WHERE spent_earlier IS NOT NULL AND spent IS NOT NULL) AS returned
                FROM (
                  SELECT t.customer_id,
                         sum(t.total_amount) FILTER (WHERE t.transaction_date >= :start_date) AS spent,
                         sum(t.total_amount) FILTER (WHERE t.transaction_date < :start_date) AS spent_earlier
                  FROM sales_transactions t
                  WHERE t.store_id = :store_id AND t.transaction_type = 'sale'
                    AND t.transaction_date >= :previous_start AND t.transaction_date < :day_after
                  GROUP BY t.customer_id
                ) buyers
              ) s
      customer_segmentation:
        parts:
          by_loyalty_tier: |
            SELECT CASE WHEN s.customer_id IS NULL THEN 'anonymous' ELSE coalesce(c.loyalty_tier, 'none') END
                     AS loyalty_tier,
                   count(s.customer_id) AS customers, sum(s.transactions) AS transactions,
                   round(sum(s.spent), 2) AS revenue,
                   round(sum(s.spent) / sum(s.transactions), 2) AS avg_transaction_value
            FROM ({{spent_by_customer}}) s
            LEFT JOIN customers c ON c.customer_id = s.customer_id AND c.store_id = :store_id
            GROUP BY 1
            ORDER BY revenue DESC NULLS LAST, 1
          by_frequency: |
            SELECT CASE WHEN s.customer_id IS NULL THEN 'anonymous' WHEN s.transactions = 1 THEN '1 purchase'
                        WHEN s.transactions <= 3 THEN '2-3 purchases' ELSE '4+ purchases' END AS segment,
                   count(s.customer_id) AS customers, sum(s.transactions) AS transactions,
                   round(sum(s.spent), 2) AS revenue
            FROM ({{spent_by_customer}}) s
            GROUP BY 1
            ORDER BY 1
      product_performance:
        description: best and slowest sellers, categories, low stock
        parts:
          top_products: |
            SELECT p.product_name, s.quantity AS quantity_sold, round(s.revenue, 2) AS revenue,
                   round(s.revenue - s.quantity * p.cost, 2) AS gross_profit
            FROM ({{sold_by_product}}) s
            JOIN products p ON p.product_id = s.product_id AND p.store_id = :store_id
            ORDER BY 3 DESC NULLS LAST, p.product_name
            LIMIT 10
          slow_movers: |
            SELECT p.product_name, coalesce(s.quantity, 0) AS quantity_sold, p.current_stock
            FROM products p
            LEFT JOIN ({{sold_by_product}}) s ON s.product_id = p.product_id
            WHERE p.store_id = :store_id AND p.is_active
            ORDER BY quantity_sold, p.current_stock DESC NULLS LAST, p.product_name
            LIMIT 10
          by_category: |
            SELECT coalesce(c.category_name, 'Uncategorized') AS category_name, sum(s.quantity) AS quantity_sold,
                   round(sum(s.revenue), 2) AS revenue
            FROM ({{sold_by_product}}) s
            LEFT JOIN products p ON p.product_id = s.product_id AND p.store_id = :store_id
            LEFT JOIN product_categories c ON c.category_id = p.category_id
            GROUP BY 1
            ORDER BY 3 DESC NULLS LAST, 1
          lowest_stock: |
            SELECT product_name, current_stock, reorder_point
            FROM products
            WHERE store_id = :store_id AND is_active AND current_stock <= reorder_point
            ORDER BY current_stock, product_name
            LIMIT 10
      seasonal_trends:
        description: by month and weekday; set days to 365 for a year
        parts:
          by_month: |
            SELECT to_char(sales_date, 'YYYY-MM') AS month, count(*) AS active_days, sum(transactions) AS transactions,
                   round(sum(revenue), 2) AS revenue, round(sum(revenue) / count(*), 2) AS avg_daily_revenue
            FROM ({{sales_by_day}}) days
            GROUP BY 1
            ORDER BY 1
          by_weekday: |
            SELECT CASE n WHEN 0 THEN 'Sunday' WHEN 1 THEN 'Monday' WHEN 2 THEN 'Tuesday' WHEN 3 THEN 'Wednesday'
                          WHEN 4 THEN 'Thursday' WHEN 5 THEN 'Friday' ELSE 'Saturday' END AS weekday,
                   count(*) AS active_days, sum(transactions) AS transactions, round(sum(revenue), 2) AS revenue,
                   round(sum(revenue) / count(*), 2) AS avg_daily_revenue
            FROM (SELECT EXTRACT(DOW FROM sales_date) AS n, transactions, revenue FROM ({{sales_by_day}}) days) numbered
            GROUP BY n
            ORDER BY n

  semantic_search_products:
    description: Finds a store's products by what they are or do, in any words, such as "something to keep rain off".
    category: query
    parameters:
      query: &query {required: true, minimum: 1, maximum: 500}
      store_id: *store_id
      limit: &hundred {type: integer, default: 20, minimum: 1, maximum: 100}
      similarity_threshold: &threshold
        {type: number, minimum: 0, maximum: 1, description: Leave it out for one that suits the model}
      include_metadata: {type: boolean, default: true}
    scope: *one_store
    metadata: &searched {query: "{query}", store_id: "{store_id}"}
    choose: include_metadata
    cases:
      true:
        search:
          <<: &by_meaning {index: products, query: query, among: "{{on_sale}}", threshold: similarity_threshold}
          columns: {score: similarity_score, text: embedding_text}
        sql: SELECT {{details}} {{found}}
      false:
        search: {<<: *by_meaning, columns: {score: similarity_score}}
        sql: SELECT p.product_id, p.product_name, p.brand, p.price {{found}}

  hybrid_product_search:
    description: Finds a store's products by meaning and by shared words together. Best for a name or a brand.
    category: query
    parameters:
      query: *query
      store_id: *store_id
      limit: *hundred
      semantic_weight: {type: number, default: 0.7, minimum: 0, maximum: 1}
      keyword_weight: {type: number, default: 0.3, minimum: 0, maximum: 1}
    scope: *one_store
    metadata: *searched
    search:
      index: products
      query: query
      among: "{{on_sale}}"
      semantic_weight: semantic_weight
      keyword_weight: keyword_weight
      columns: {keyword: weighted_keyword_score, semantic: weighted_semantic_score, score: combined_score}
    sql: SELECT {{details}} {{found}}

  get_product_recommendations:
    description: Products of a store to suggest.
    parameters:
      store_id: *store_id
      type: {default: similar_products}
      product_id: {maximum: 100}
      customer_id: {maximum: 100}
      limit: {type: integer, default: 10, minimum: 1, maximum: 50}
      similarity_threshold: *threshold
      days_back: {type: integer, default: 90, minimum: 1, maximum: 365, description: The days of sales to go by}
    values:
      day_after: tomorrow
      start_date: day_after - days_back days
    scope: *one_store
    metadata: {type: "{type}", store_id: "{store_id}"}
    choose: type
    cases:
      similar_products:
        description: like product_id
        requires: [product_id]
        checks: &known_product
          - sql: &this_product SELECT product_id FROM products WHERE store_id = :store_id AND product_id = :product_id
            not_found: The store has no product {product_id}.
        search:
          <<: &among_products {index: products, among: "{{on_sale}}", threshold: similarity_threshold}
          like: *this_product
          columns: {score: similarity_score}
        sql: SELECT {{recommended}} {{found}}
      customer_based:
        description: like what customer_id bought
        requires: [customer_id]
        checks:
          - sql: SELECT 1 FROM customers WHERE store_id = :store_id AND customer_id = :customer_id
            not_found: The store has no customer {customer_id}.
        search:
          <<: *among_products
          like: |
            SELECT DISTINCT i.product_id
            FROM sales_transactions t
            JOIN sales_transaction_items i ON i.transaction_id = t.transaction_id
            WHERE {{sales_in_period}} AND t.customer_id = :customer_id
          columns: {score: preference_score}
        sql: SELECT {{recommended}} {{found}}
        when_empty: Nothing is like what the customer bought in {days_back} days, if anything. Raise days_back, or use trending.
      trending:
        description: most units sold
        sql: |
          SELECT {{recommended}}, s.quantity AS quantity_sold,
                 round(s.quantity / max(s.quantity) OVER (), 4) AS preference_score
          FROM ({{sold_by_product}}) s
          JOIN products p ON p.product_id = s.product_id AND p.store_id = :store_id
          {{with_category}}
          WHERE p.is_active
          ORDER BY quantity_sold DESC NULLS LAST, p.product_name
          LIMIT :limit
      cross_sell:
        description: most often on a receipt with product_id
        requires: [product_id]
        checks: *known_product
        sql: |
          WITH together AS (
            SELECT other.product_id, count(DISTINCT t.transaction_id) AS receipts
            FROM sales_transactions t
            JOIN sales_transaction_items i ON i.transaction_id = t.transaction_id
            JOIN sales_transaction_items other ON other.transaction_id = t.transaction_id
            WHERE {{sales_in_period}} AND i.product_id = :product_id
            GROUP BY other.product_id
          )
          SELECT {{recommended}}, s.receipts AS times_bought_together,
                 round(s.receipts / (SELECT max(receipts) FROM together), 4) AS preference_score
          FROM together s
          JOIN products p ON p.product_id = s.product_id AND p.store_id = :store_id
          {{with_category}}
          WHERE p.is_active AND p.product_id <> :product_id
          ORDER BY times_bought_together DESC NULLS LAST, p.product_name
          LIMIT :limit
        when_empty: Nothing was bought with it in {days_back} days. Raise days_back, or use similar_products.
