version: 1
description: Customer support tickets.

fragments:
  newest_first: ORDER BY created_at DESC NULLS LAST, id DESC NULLS LAST
  unfinished: status IN ('open', 'in_progress')
  hours: seconds_between(created_at, resolved_at) / 3600

tools:
  get_ticket_statistics:
    description: Counts of all tickets, of today's, and by status, type and priority, with the mean satisfaction (1-5).
    parts:
      totals:
        shape: fields
        sql: |
          SELECT count(*) AS total,
                 count(*) FILTER (WHERE CAST(created_at AS DATE) = CURRENT_DATE) AS today_new,
                 round(avg(satisfaction_score), 2) AS avg_satisfaction
          FROM tickets
      by_status:
        shape: map
        sql: SELECT status, count(*) AS n FROM tickets GROUP BY status ORDER BY 2 DESC NULLS LAST, 1
      by_type:
        shape: map
        sql: SELECT issue_type, count(*) AS n FROM tickets GROUP BY issue_type ORDER BY 2 DESC NULLS LAST, 1
      by_priority:
        shape: map
        sql: SELECT priority, count(*) AS n FROM tickets GROUP BY priority ORDER BY 2 DESC NULLS LAST, 1

  get_ticket_detail:
    description: Everything about one ticket.
    category: query
    parameters:
      ticket_no: {required: true, maximum: 100}
    sql: SELECT * FROM tickets WHERE ticket_no = :ticket_no
    shape: row
    not_found: There is no ticket {ticket_no}.

  query_tickets_by_status:
    description: The tickets that have a status, newest first.
    category: query
    parameters:
      status:
        required: true
        choices: [open, in_progress, resolved, closed]
        choices_from: SELECT DISTINCT status FROM tickets ORDER BY status
      limit: &limit {type: integer, minimum: 1, description: Most rows}
      offset: &offset {type: integer, minimum: 0, description: Rows to skip}
    sql: |
      SELECT ticket_no, customer_name, issue_type, priority, status, subject, created_at
      FROM tickets WHERE status = :status {{newest_first}}

  query_tickets_by_type:
    description: The tickets about one kind of issue, newest first.
    category: query
    parameters:
      issue_type:
        required: true
        choices: [退款申请, 物流查询, 商品质量问题, 发票申请, 退货申请, 账户问题, 商品咨询, 投诉建议]
        choices_from: SELECT DISTINCT issue_type FROM tickets ORDER BY issue_type
      limit: *limit
      offset: *offset
    sql: |
      SELECT ticket_no, customer_name, priority, status, subject, created_at
      FROM tickets WHERE issue_type = :issue_type {{newest_first}}

  analyze_resolution_time:
    description: The mean, longest and shortest hours to resolve a ticket, over all that were resolved or closed.
    sql: |
      SELECT resolved_count, avg_hours, max_hours, min_hours
      FROM (
        SELECT count(*) AS resolved_count, round(avg({{hours}}), 2) AS avg_hours,
               round(max({{hours}}), 2) AS max_hours, round(min({{hours}}), 2) AS min_hours
        FROM tickets WHERE resolved_at IS NOT NULL
      ) times
      WHERE resolved_count > 0
    shape: row
    when_empty: {resolved_count: 0, message: No ticket has been resolved yet.}

resources:
  ticket_list:
    uri: tickets://list
    description: Every ticket, newest first.
    sql: SELECT ticket_no, customer_name, issue_type, priority, status, subject, created_at FROM tickets {{newest_first}}

  ticket_report:
    uri: tickets://report
    description: A report in Chinese on the state of the queue, with findings.
    parts:
      total: {shape: value, sql: SELECT count(*) AS total FROM tickets}
      by_status: |
        SELECT status AS "状态", count(*) AS "数量",
               round(100 * count(*) / (SELECT count(*) FROM tickets), 1) AS "占比 (%)"
        FROM tickets GROUP BY status ORDER BY 2 DESC NULLS LAST, 1
      by_type: |
        SELECT issue_type AS "类型", count(*) AS "数量" FROM tickets GROUP BY issue_type ORDER BY 2 DESC NULLS LAST, 1
      findings:
        shape: list
        sql: |
          WITH types AS (
            SELECT issue_type, count(*) AS n, avg(satisfaction_score) AS score, avg({{hours}}) AS hours
            FROM tickets GROUP BY issue_type
          ), queue AS (
            SELECT count(*) AS waiting, count(*) FILTER (WHERE priority = 'high') AS urgent, min(created_at) AS oldest
            FROM tickets WHERE {{unfinished}}
          )
          SELECT finding FROM (
            SELECT 1 AS place, '有 ' || urgent || ' 个高优先级工单尚未解决，应最先处理。' AS finding FROM queue WHERE urgent > 0
            UNION ALL
            SELECT 2, '共 ' || waiting || ' 个工单未完成，最早的已等待 ' || days_between(oldest, CURRENT_DATE) || ' 天。'
            FROM queue WHERE oldest IS NOT NULL
            UNION ALL
            SELECT 2, '目前没有未完成的工单。' FROM queue WHERE waiting = 0
            UNION ALL
            SELECT 3, '「' || issue_type || '」最多，共 ' || n || ' 个，值得排查根源。'
            FROM types WHERE n = (SELECT max(n) FROM types)
            UNION ALL
            SELECT 4, '「' || issue_type || '」解决最慢，平均 ' || CAST(round(hours, 1) AS DECIMAL(12, 1)) || ' 小时。'
            FROM (SELECT issue_type, hours FROM types WHERE hours IS NOT NULL ORDER BY hours DESC NULLS LAST, 1 LIMIT 1) slowest
            UNION ALL
            SELECT 5, '「' || issue_type || '」满意度最低，平均 ' || CAST(round(score, 1) AS DECIMAL(12, 1)) || ' 分。'
            FROM (SELECT issue_type, score FROM types WHERE score IS NOT NULL ORDER BY score, 1 LIMIT 1) lowest
          ) findings
          ORDER BY place, finding
    text: |
      # 工单报告

      工单总数：{total}

      ## 按状态

      {by_status}

      ## 按类型

      {by_type}

      ## 发现与建议

      {findings}

prompts:
  analyze_priority_tickets:
    description: Review the urgent tickets that are not finished, and plan their handling.
    text: |
      请用 query_tickets_by_status 分别查询状态为 open 和 in_progress 的工单，从中挑出 priority 为 high 的，然后：
      1. 按等待时间从长到短列出这些工单；
      2. 归纳它们主要属于哪些问题类型；
      3. 为每一类给出处理顺序和具体做法。需要细节时，请调用 get_ticket_detail。

  customer_satisfaction_analysis:
    description: Find out what lies behind the satisfaction scores, and how to raise them.
    text: |
      请分析已解决工单的客户满意度（satisfaction_score，1 至 5 分）：
      1. 用 get_ticket_statistics 取得平均分；
      2. 用 query_tickets_by_status 找出 resolved 和 closed 的工单，再用 get_ticket_detail 查看评分，整理出分数分布；
      3. 结合问题类型和 analyze_resolution_time 给出的解决时长，解释低分的原因；
      4. 提出可以落实的改进办法。
