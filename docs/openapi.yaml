openapi: 3.1.0
info:
  title: needled
  version: 0.1.0
  description: >
    Point lookups on indexed Parquet and on managed tables. Later releases may add fields to any reply.
    Every reply has an X-Request-Id header, and every GET also answers HEAD.
servers:
  - url: http://127.0.0.1:7780
security:
  - bearer: []
  - {}
paths:
  /v1/query:
    get:
      operationId: query
      summary: Look up a key, or a value or range of a dimension
      parameters: &lookup
        - name: key
          in: query
          description: Parsed as the key column's type; binary as base64. Repeat it for several keys.
          schema: {type: array, items: {type: string}}
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/namespace"
        - name: columns
          in: query
          description: The columns to return, in this order.
          explode: false
          schema: {type: array, items: {type: string}}
        - {name: offset, in: query, description: Rows to skip for each key., schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, description: Rows to return for each key., schema: {type: integer, minimum: 0}}
        - {name: since_ms, in: query, description: Inclusive; milliseconds since 1970., schema: {type: integer}}
        - {name: until_ms, in: query, description: Inclusive; milliseconds since 1970., schema: {type: integer}}
        - {name: since, in: query, description: The same bound in ISO 8601., schema: {type: string}}
        - {name: until, in: query, description: A bare date means that whole UTC day., schema: {type: string}}
        - {name: order, in: query, description: Sort by the time column., schema: {type: string, enum: [asc, desc]}}
        - {name: covering_only, in: query, description: Give covering values and no rows., schema: {type: boolean}}
        - name: min_count
          in: query
          description: Leave out each file that holds fewer of the key's rows.
          schema: {type: integer, minimum: 0}
        - {name: min_listens, in: query, description: The same as min_count., schema: {type: integer, minimum: 0}}
        - {name: dimension, in: query, description: Look the keys up in this dimension., schema: {type: string}}
        - {name: range_start, in: query, description: Inclusive; of a sorted dimension., schema: {type: string}}
        - {name: range_end, in: query, description: Inclusive; of a sorted dimension., schema: {type: string}}
        - name: verify
          in: query
          description: False reads files even if they have changed. For the operator only.
          schema: {type: boolean, default: true}
      responses:
        "200":
          description: One result for one key, and a list for several.
          headers: &row_headers
            X-Needle-Truncated:
              description: With Arrow, whether the daemon's limit on rows cut the reply short.
              schema: {type: boolean}
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Result"
                  - $ref: "#/components/schemas/Results"
            application/vnd.apache.arrow.stream: {}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchTable"}
        "409": {$ref: "#/components/responses/Stale"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Throttled"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
    post:
      operationId: queryMany
      summary: Look up many keys
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Lookup"}
      responses:
        "200":
          description: A result for each key, in the order asked.
          headers: *row_headers
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Results"}
            application/vnd.apache.arrow.stream: {}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchTable"}
        "409": {$ref: "#/components/responses/Stale"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Throttled"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
  /v1/explain:
    get:
      operationId: explain
      summary: What a lookup would read with a cold cache
      parameters: *lookup
      responses:
        "200":
          description: One plan for one key, and a list for several.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Plan"
                  - type: object
                    required: [results]
                    properties:
                      results: {type: array, items: {$ref: "#/components/schemas/Plan"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchTable"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Throttled"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
  /v1/stats:
    get:
      operationId: stats
      summary: The size and settings of an index or a table
      parameters:
        - $ref: "#/components/parameters/table"
      responses:
        "200":
          description: What `needle stats` or `needle table show` gives.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Stats"
                  - $ref: "#/components/schemas/Table"
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchTable"}
        "429": {$ref: "#/components/responses/Throttled"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
  /api/ingest:
    post:
      operationId: ingest
      summary: Commit rows to a table of the lake, all or none
      parameters:
        - {name: table, in: query, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/namespace"
        - name: Idempotency-Key
          in: header
          description: A later request with the same key, table and namespace writes nothing, and gets 400 unless it has the same rows.
          schema: {type: string}
        - {name: idempotency_key, in: query, description: Instead of the header., schema: {type: string}}
        - {name: ignore_unknown, in: query, description: Leave out unknown members., schema: {type: boolean}}
        - {name: bad_rows, in: query, description: Load the good rows and return the bad ones., schema: {type: boolean}}
        - {name: epoch_unit, in: query, description: What numbers for a time count., schema: {enum: [s, ms, us, ns]}}
        - {name: encoding, in: query, description: Of a body that is not UTF-8., schema: {type: string}}
      requestBody:
        content:
          application/x-ndjson:
            schema: {type: string, description: A JSON object on each line.}
      responses:
        "200":
          description: The rows can be found.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ingested"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchTable"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Throttled"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
  /api/query:
    post:
      operationId: sql
      summary: Run one read-only SQL statement over a tenant's tables, or over a key's rows in an index
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Sql"}
      responses:
        "200":
          description: The whole result.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SqlResult"}
            application/vnd.apache.parquet: {}
            application/vnd.apache.arrow.stream: {}
            text/csv:
              schema: {type: string, description: A header line and then the rows.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchTable"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Throttled"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
  /v1/usage:
    get:
      operationId: usage
      summary: What each tenant holds and has used of this daemon; for the operator only
      parameters:
        - {name: namespace, in: query, description: Only this tenant., schema: {type: string}}
      responses:
        "200":
          description: Tenants that have a connection come first, and then the others by last use.
          content:
            application/json:
              schema:
                type: object
                required: [tenants, unconfined]
                properties:
                  tenants: {type: array, items: {$ref: "#/components/schemas/Usage"}}
                  unconfined: {$ref: "#/components/schemas/Usage"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Other"}
  /health:
    get:
      operationId: health
      summary: Whether the process answers
      security: []
      responses:
        "200": {$ref: "#/components/responses/Ok"}
  /readyz:
    get:
      operationId: ready
      summary: Whether every index, and the lake's catalog and store, can be reached
      security: []
      responses:
        "200": {$ref: "#/components/responses/Ok"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics; with metrics_listen, on that port alone
      security: []
      responses:
        "200":
          description: The text format, version 0.0.4.
          content:
            text/plain:
              schema: {type: string}
components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: The operator's token, or a JWT. A daemon that has no credentials set up asks for none.
  parameters:
    table:
      name: table
      in: query
      description: Needed for a lake's table, and where several indexes are served and none is called default.
      schema: {type: string}
    namespace:
      name: namespace
      in: query
      description: The tenant, in a lake. The default is the token's.
      schema: {type: string}
  responses:
    Ok:
      description: Yes.
      content:
        application/json:
          schema: {type: object, required: [ok], properties: {ok: {const: true}}}
    BadRequest:
      description: A parameter or the body is wrong.
      content: &error
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    Unauthenticated:
      description: The token is missing, bad or expired.
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content: *error
    Forbidden: {description: The request lies outside the token's scope or names a foreign host or origin., content: *error}
    NoSuchTable: {description: No table has that name., content: *error}
    Stale: {description: A lake file has changed or gone since it was indexed., content: *error}
    TooLarge: {description: "The body, the reply or a query's memory is too large; or too many keys.", content: *error}
    Throttled:
      description: The tenant is over one of its limits. Nothing was read or written.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content: *error
    Unavailable:
      description: Overloaded, shutting down, or cut off from the store.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content: *error
    Other: {description: Any other error., content: *error}
  schemas:
    Usage:
      type: object
      required: [since, requests, refused, lookups, queries, ingested_bytes, reply_bytes, worker_us, sql_worker_us]
      properties:
        namespace: {type: string}
        key: {type: string, description: Instead of a namespace; for a token that has only a key.}
        since: {type: integer, description: When counting began; seconds since 1970.}
        requests: {type: integer}
        refused: {type: integer, description: Requests that got 429.}
        lookups: {type: integer, description: Keys looked up.}
        queries: {type: integer, description: SQL queries that ran.}
        ingested_bytes: {type: integer}
        reply_bytes: {type: integer}
        worker_us: {type: integer, description: Microseconds for which lookups and ingests held a worker.}
        sql_worker_us: {type: integer, description: The same for SQL.}
        connections: {type: integer}
        workers: {type: integer, description: Lookups and ingests that are running.}
        sql_workers: {type: integer, description: SQL queries that are running.}
        queued: {type: integer, description: Requests that wait for a worker.}
    Error:
      type: object
      required: [error, message, request_id]
      properties:
        error: {type: string, description: A stable code., examples: [bad_request, stale_file_identity]}
        message: {type: string}
        request_id: {type: string}
    Lookup:
      type: object
      description: The parameters of GET, with `keys` as a list.
      additionalProperties: false
      properties:
        keys: {type: array, items: {type: [string, integer]}}
        key: {type: [string, integer]}
        table: {type: string}
        namespace: {type: [string, integer]}
        columns: {type: array, minItems: 1, items: {type: string}}
        offset: {type: integer, minimum: 0}
        limit: {type: integer, minimum: 0}
        since_ms: {type: integer}
        until_ms: {type: integer}
        since: {type: string}
        until: {type: string}
        order: {type: string, enum: [asc, desc]}
        covering_only: {type: boolean}
        min_count: {type: integer, minimum: 0}
        min_listens: {type: integer, minimum: 0}
        dimension: {type: string}
        range_start: {type: [string, integer]}
        range_end: {type: [string, integer]}
        verify: {type: boolean}
    Results:
      type: object
      required: [results]
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
    Result:
      type: object
      required: [key, rows, covering_values, covering, as_of, truncated, timings, totals]
      properties:
        key: {type: [string, "null"], description: As asked; null for a range.}
        rows:
          type: array
          description: >
            Integers keep every digit; timestamps are ISO 8601; decimals, NaN and infinities are strings;
            binary is base64.
          items: {type: object}
        covering_values:
          type: array
          description: For each file that holds the key, its aggregates.
          items:
            type: object
            required: [value_count]
            properties:
              file: {type: string, description: Left out for a token that has a key.}
              value_count: {type: integer}
        covering: {type: array, description: The same as name=value text., items: {type: string}}
        as_of:
          type: object
          description: Of an index, its generation; of a lake, its latest commit.
          properties:
            seq: {type: integer}
            committed_at: {type: string, format: date-time}
            generation: {type: integer}
            indexed_at: {type: string, format: date-time}
        truncated: {type: boolean, description: The daemon's limit on rows cut this key short.}
        timings: {type: object, required: [total_ms], properties: {total_ms: {type: number}}}
        totals:
          type: object
          required: [rows, files_touched, bytes_ranged, requests]
          properties:
            rows: {type: integer}
            files_touched: {type: integer}
            bytes_ranged: {type: integer}
            requests: {type: integer}
    Sql:
      type: object
      required: [sql]
      additionalProperties: false
      properties:
        sql: {type: string}
        params: {type: [array, object], description: "Values to bind, by position or by name."}
        namespace_id: {type: [string, integer], description: "The tenant. The default is the token's."}
        namespace: {type: [string, integer], description: Another name for namespace_id.}
        key: {type: [string, integer], description: "In an index, the key whose rows are the table hits."}
        table: {type: string, description: "With key, the index, where several are served."}
        engine: {type: string, enum: [duckdb]}
        format: {type: string, enum: [json, rows, arrow, csv, parquet], description: The default follows Accept.}
    SqlResult:
      type: object
      required: [schema, row_count, engine, timings, totals]
      oneOf: [{required: [columns]}, {required: [rows]}]
      properties:
        schema:
          type: array
          items:
            type: object
            required: [name, type, nullable]
            properties:
              name: {type: string}
              type: {type: string}
              nullable: {type: boolean}
        columns: {type: object, description: The values of each column., additionalProperties: {type: array}}
        rows: {type: array, description: With the format rows., items: {type: object}}
        row_count: {type: integer}
        engine: {type: string}
        timings: {type: object, required: [total_ms], properties: {total_ms: {type: number}}}
        totals:
          type: object
          required: [rows_scanned, files_touched, bytes_ranged, requests]
          additionalProperties: {type: integer}
    Plan:
      type: object
      required: [key, files, ranges, estimated_bytes, estimated_range_gets]
      properties:
        key: {type: [string, "null"]}
        files: {type: array}
        ranges: {type: array, items: {type: object}}
        estimated_bytes: {type: integer}
        estimated_range_gets: {type: integer}
    Ingested:
      type: object
      required: [rows, parts, bytes, repeated]
      properties:
        rows: {type: integer}
        parts: {type: integer}
        bytes: {type: integer}
        repeated: {type: boolean, description: An earlier request with this idempotency key had landed.}
        ignored: {type: array, items: {type: string}, description: Up to 100 names that were left out.}
        more_ignored: {type: boolean}
        padded_keys: {type: boolean, description: A tenant or key began or ended with a blank.}
        bad_rows: {type: integer}
        bad_rows_text: {type: string, description: The bad rows as JSON Lines with their reasons.}
        seq: {type: integer, description: The commit; left out for a token that has a namespace or key.}
    Table:
      type: object
      required: [name, columns, packing_key, lookup_key, num_parts, num_rows, bytes]
      properties:
        name: {type: string}
        columns: {type: array, items: {type: object}}
        packing_key: {type: string}
        lookup_key: {type: string}
        num_parts: {type: integer}
        num_rows: {type: integer}
        bytes: {type: integer}
    Stats:
      type: object
      required: [num_keys, num_entries, num_files, num_fragments, fragments, index_bytes, lake_bytes]
      properties:
        num_keys: {type: integer}
        num_entries: {type: integer}
        counts_exact: {type: boolean, description: 'If false, num_keys and num_entries are upper bounds.'}
        skipped_files: {type: array, items: {type: object}, description: The damaged files that the last build left out.}
        num_files: {type: integer}
        num_fragments: {type: integer}
        fragments: {type: array, items: {type: string}}
        index_bytes: {type: integer}
        lake_bytes: {type: integer}
