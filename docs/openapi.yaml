openapi: 3.1.0
info:
  title: needled
  version: 0.1.0
  description: >
    The HTTP API of Needle's daemon. It looks rows up by key in indexed Parquet files and in managed tables, runs SQL
    over them, and adds rows to managed tables. glossary.md explains the terms.
    Every reply has an X-Request-Id header, and every route that answers GET also answers HEAD.
    Later releases may add fields to any reply.
servers:
  - url: http://127.0.0.1:7780
security:
  - bearer: []
  - {}
paths:
  /v1/query:
    get:
      operationId: query
      summary: "Look up rows by key, or by a value or a range of values in a dimension"
      parameters: &lookup
        - name: key
          in: query
          description: >
            The key, which is parsed as the key column's type. Give a binary key in base64. Repeat the parameter for
            several keys.
          schema: {type: array, items: {type: string}}
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/namespace"
        - name: columns
          in: query
          description: The columns to return, in this order.
          explode: false
          schema: {type: array, items: {type: string}}
        - name: offset
          in: query
          description: How many rows to skip for each key.
          schema: {type: integer, minimum: 0}
        - name: limit
          in: query
          description: The most rows to return for each key.
          schema: {type: integer, minimum: 0}
        - name: since_ms
          in: query
          description: "The earliest time to return, inclusive, in milliseconds since 1970."
          schema: {type: integer}
        - name: until_ms
          in: query
          description: "The latest time to return, inclusive, in milliseconds since 1970."
          schema: {type: integer}
        - name: since
          in: query
          description: "The earliest time to return, inclusive, in ISO 8601."
          schema: {type: string}
        - name: until
          in: query
          description: "The latest time to return, in ISO 8601. A date without a time includes that whole UTC day."
          schema: {type: string}
        - name: where
          in: query
          description: "A SQL condition over the table's columns. Only rows for which it is true are returned."
          schema: {type: string}
        - name: after
          in: query
          description: "The `next` of the same lookup's last reply. Only the rows after that reply's are returned."
          schema: {type: string}
        - name: position_column
          in: query
          description: "Adds a column of this name, with the position of each row's key among the keys, from 0."
          schema: {type: string}
        - name: keep_missing
          in: query
          description: Returns a row of nulls for each key that has no rows.
          schema: {type: boolean}
        - name: order
          in: query
          description: Sorts each key's rows by the time column.
          schema: {type: string, enum: [asc, desc]}
        - name: covering_only
          in: query
          description: "Returns only the covering values, which are aggregates that the index stores, and no rows."
          schema: {type: boolean}
        - name: min_count
          in: query
          description: Leaves out each file that holds fewer than this many of the key's rows.
          schema: {type: integer, minimum: 0}
        - {name: min_listens, in: query, description: Another name for min_count., schema: {type: integer, minimum: 0}}
        - name: dimension
          in: query
          description: "Searches this dimension, which is a further indexed column, instead of the key column."
          schema: {type: string}
        - name: prefix
          in: query
          description: Takes each key as the start of a sorted dimension's values, or as the leading parts of a compound key.
          schema: {type: boolean}
        - name: range_start
          in: query
          description: "The lowest value to find in a sorted dimension, inclusive."
          schema: {type: string}
        - name: range_end
          in: query
          description: "The highest value to find in a sorted dimension, inclusive."
          schema: {type: string}
        - name: threads
          in: query
          description: >
            The most threads that decode this lookup. The default, 0, uses the idle cores. The daemon's setting threads caps it.
          schema: {type: integer, minimum: 0}
        - name: file_lists
          in: query
          description: "If false, the reply leaves out covering_values and covering, which have an entry for each file."
          schema: {type: boolean, default: true}
        - name: int64_as_string
          in: query
          description: "If true, JSON has each value of type int64 or uint64 as a string, because JavaScript rounds large numbers."
          schema: {type: boolean, default: false}
        - name: verify
          in: query
          description: >
            If false, files are read even if they have changed since they were indexed. Only the operator may do that.
          schema: {type: boolean, default: true}
      responses:
        "200":
          description: "A single result if one key was given, or a list of results if several were."
          headers: &row_headers
            X-Needle-Truncated:
              description: "In an Arrow reply, whether the parameter limit or the daemon's max_limit left rows out."
              schema: {type: boolean}
            X-Needle-Next:
              description: >
                In an Arrow reply that is truncated, the cursor for the parameter after. A cursor of more than 8,000
                bytes is left out.
              schema: {type: string}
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
          description: "A result for each key, in the order of the request."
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
      summary: Show what a lookup would read if nothing were cached
      parameters: *lookup
      responses:
        "200":
          description: "A single plan if one key was given, or a list of plans if several were."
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
      summary: Show the size and settings of an index or a managed table
      parameters:
        - $ref: "#/components/parameters/table"
      responses:
        "200":
          description: "What `needle stats` prints for an index, or `needle table show` for a managed table."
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
      summary: Add rows to a managed table in one atomic commit
      parameters:
        - {name: table, in: query, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/namespace"
        - name: Idempotency-Key
          in: header
          description: >
            A name for this batch, which makes retries safe. A later request with the same name, table and namespace
            writes nothing. That request gets status 400 if its rows differ.
          schema: {type: string}
        - name: idempotency_key
          in: query
          description: An alternative to the header Idempotency-Key.
          schema: {type: string}
        - name: ignore_unknown
          in: query
          description: "Leaves out JSON members that are not columns of the table, instead of refusing them."
          schema: {type: boolean}
        - name: bad_rows
          in: query
          description: "Stores the good rows and returns the bad rows, instead of refusing the whole body."
          schema: {type: boolean}
        - name: epoch_unit
          in: query
          description: The unit of a time that is given as a number.
          schema: {enum: [s, ms, us, ns]}
        - name: encoding
          in: query
          description: "The character encoding of the body, if it is not UTF-8."
          schema: {type: string}
      requestBody:
        content:
          application/x-ndjson:
            schema: {type: string, description: A JSON object on each line.}
      responses:
        "200":
          description: "The rows are committed, and lookups can find them."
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
              schema: {type: string, description: A header line followed by the rows.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchTable"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Throttled"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
  /v1/tables:
    get:
      operationId: tables
      summary: List the indexes and managed tables that the caller may read
      parameters:
        - {name: namespace, in: query, description: Lists what this tenant sees., schema: {type: string}}
      responses:
        "200":
          description: The indexes come first, and then the lake's tables in order of name.
          content:
            application/json:
              schema:
                type: object
                required: [tables]
                properties:
                  tables:
                    type: array
                    items:
                      type: object
                      required: [name, kind, key_columns, time_column]
                      properties:
                        name: {type: string}
                        kind: {enum: [index, table, view]}
                        key_columns: {type: [array, "null"], items: {type: string}, description: Null until an index is built.}
                        time_column: {type: [string, "null"]}
                        built: {type: boolean, description: Only for an index.}
                        lag_seconds: {type: number, description: Only for an index. How long it has been behind.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Other"}
  /v1/usage:
    get:
      operationId: usage
      summary: Show the operator how much of this daemon each tenant has used and is using
      parameters:
        - {name: namespace, in: query, description: Reports only this tenant., schema: {type: string}}
      responses:
        "200":
          description: Tenants that have an open connection come first. The others follow in order of their last use.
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
      summary: Check that the process answers
      security: []
      responses:
        "200": {$ref: "#/components/responses/Ok"}
  /readyz:
    get:
      operationId: ready
      summary: "Check that the daemon can serve every index, and can reach the lake's catalog and store"
      security: []
      responses:
        "200": {$ref: "#/components/responses/Ok"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /metrics:
    get:
      operationId: metrics
      summary: "Get Prometheus metrics. If metrics_listen is set, only that address serves them"
      security: []
      responses:
        "200":
          description: The metrics in version 0.0.4 of Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}
components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: "The operator's token, or a JWT. A daemon that has neither set up needs no token."
  parameters:
    table:
      name: table
      in: query
      description: >
        The name of the index or managed table. It is required for a managed table. It is also required if several
        indexes are served and none is called default.
      schema: {type: string}
    namespace:
      name: namespace
      in: query
      description: "The tenant, for a managed table. The default is the token's namespace."
      schema: {type: string}
  responses:
    Ok:
      description: The check passed.
      content:
        application/json:
          schema:
            type: object
            required: [ok]
            properties:
              ok: {const: true}
              lag_seconds: {type: number, description: "From /readyz, if the daemon follows indexes or cannot load a registry: the largest lag."}
              failing: {const: true, description: "From /readyz, while a registry cannot be loaded or the polls of a source fail."}
    BadRequest:
      description: A parameter or the body is wrong.
      content: &error
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    Unauthenticated:
      description: "The token is missing, invalid or expired."
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content: *error
    Forbidden:
      description: "The token does not allow the request, or the Host or Origin header is not accepted."
      content: *error
    NoSuchTable: {description: No table has that name., content: *error}
    Stale: {description: A Parquet file has changed or disappeared since it was indexed., content: *error}
    TooLarge:
      description: "The body, the reply, a query's memory or the number of keys is over its limit."
      content: *error
    Throttled:
      description: The tenant is over one of its limits. Nothing was read or written.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content: *error
    Unavailable:
      description: "The daemon is overloaded, is shutting down, or cannot reach the store."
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
        key: {type: string, description: "Names the tenant in place of namespace, if its token has only a key."}
        since: {type: integer, description: "When counting began, in seconds since 1970."}
        requests: {type: integer}
        refused: {type: integer, description: How many requests got status 429.}
        lookups: {type: integer, description: How many keys were looked up.}
        queries: {type: integer, description: How many SQL queries ran.}
        ingested_bytes: {type: integer}
        reply_bytes: {type: integer}
        worker_us: {type: integer, description: Microseconds for which lookups and ingests held a worker.}
        sql_worker_us: {type: integer, description: Microseconds for which SQL queries held a SQL worker.}
        connections: {type: integer}
        workers: {type: integer, description: Lookups and ingests that are running.}
        sql_workers: {type: integer, description: SQL queries that are running.}
        queued: {type: integer, description: Requests that wait for a worker.}
    Error:
      type: object
      required: [error, message, request_id]
      properties:
        error:
          type: string
          description: A code for the kind of error. Codes do not change between releases.
          examples: [bad_request, stale_file_identity]
        message: {type: string}
        request_id: {type: string}
    Lookup:
      type: object
      description: "The same parameters as GET /v1/query takes, with several keys given as the list `keys`."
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
        until:
          description: One bound for all keys, or an array with a bound for each key, in which an integer counts milliseconds and null is no bound.
          type: [string, array]
          items: {type: [string, integer, "null"]}
        position_column: {type: string}
        keep_missing: {type: boolean}
        where: {type: string}
        after: {type: string}
        order: {type: string, enum: [asc, desc]}
        covering_only: {type: boolean}
        min_count: {type: integer, minimum: 0}
        min_listens: {type: integer, minimum: 0}
        dimension: {type: string}
        prefix: {type: boolean}
        range_start: {type: [string, integer]}
        range_end: {type: [string, integer]}
        verify: {type: boolean}
        file_lists: {type: boolean}
        int64_as_string: {type: boolean}
        threads: {type: integer, minimum: 0}
    Results:
      type: object
      required: [results, as_of, truncated, timings, totals]
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
        next:
          type: [string, "null"]
          description: "The cursor that continues all the keys, or null if none has more rows."
        as_of: {$ref: "#/components/schemas/Result/properties/as_of"}
        truncated: {type: boolean, description: Whether any result is truncated.}
        timings: {$ref: "#/components/schemas/Result/properties/timings"}
        totals: {$ref: "#/components/schemas/Result/properties/totals"}
    Result:
      type: object
      required: [key, rows, as_of, truncated, next, timings, totals]
      properties:
        key:
          type: [string, "null"]
          description: "The key as the request gave it, or null for a range of a dimension."
        rows:
          type: array
          description: >
            One object for each row. Integers keep every digit. Timestamps are strings in ISO 8601.
            Decimals, NaN and infinities are strings, and binary values are in base64.
          items: {type: object}
        covering_values:
          type: array
          description: >
            The aggregates that the index stores for this key, with one object for each file that holds the key.
          items:
            type: object
            required: [value_count]
            properties:
              file: {type: string, description: The file's path. It is left out if the token is confined to a key.}
              value_count: {type: integer}
        covering:
          type: array
          description: "The covering values again, as text of the form name=value."
          items: {type: string}
        covering_omitted:
          type: boolean
          description: "Present if the covering values are empty because a limit or a cursor spared rows from the filter."
        as_of:
          type: object
          description: "The state that was read. For an index this is its generation, and for a lake its latest commit."
          properties:
            seq: {type: integer}
            committed_at: {type: string, format: date-time}
            generation: {type: integer}
            indexed_at: {type: string, format: date-time}
        truncated:
          type: boolean
          description: Whether the parameter limit or the daemon's max_limit left out rows of this key.
        next:
          type: [string, "null"]
          description: "The cursor that continues a lookup of this key alone, or null if it has no more rows."
        timings: {type: object, required: [total_ms], properties: {total_ms: {type: number}}}
        totals:
          type: object
          required: [rows, files_touched, bytes_ranged, requests]
          properties:
            rows: {type: integer}
            files_touched: {type: integer}
            bytes_ranged: {type: integer}
            requests: {type: integer}
            index_bytes: {type: integer, description: The part of bytes_ranged that was read from an index on a store.}
            index_requests: {type: integer, description: The part of requests that went to an index on a store.}
            cache_hits: {type: integer, description: The reads and blocks that the disk cache or the block cache supplied.}
            row_cache_hits: {type: integer, description: "How often the row cache had a key's rows of one file."}
            row_cache_misses: {type: integer, description: How often it did not.}
    Sql:
      type: object
      required: [sql]
      additionalProperties: false
      properties:
        sql: {type: string}
        params:
          type: [array, object]
          description: "The values of the statement's parameters, by position or by name."
        namespace_id:
          type: [string, integer]
          description: The tenant whose tables the statement sees. The default is the token's namespace.
        namespace: {type: [string, integer], description: Another name for namespace_id.}
        key:
          type: [string, integer]
          description: A key to look up in an index. The statement sees its rows as a table named hits.
        table: {type: string, description: "The index in which to look up key, if several are served."}
        engine: {type: string, enum: [duckdb]}
        int64_as_string: {type: boolean, description: "If true, JSON has each 64-bit integer as a string."}
        format:
          type: string
          enum: [json, rows, arrow, csv, parquet]
          description: The format of the result. By default the Accept header chooses it.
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
        columns:
          type: object
          description: "For each column, the list of its values."
          additionalProperties: {type: array}
        rows:
          type: array
          description: One object for each row. The format rows gives this in place of columns.
          items: {type: object}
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
        repeated:
          type: boolean
          description: Whether an earlier request with this idempotency key had already stored the rows.
        ignored:
          type: array
          items: {type: string}
          description: Up to 100 names of JSON members that were left out because of ignore_unknown.
        more_ignored: {type: boolean}
        padded_keys: {type: boolean, description: Whether some packing key or lookup key began or ended with a blank.}
        bad_rows: {type: integer}
        bad_rows_text:
          type: string
          description: "The bad rows as JSON Lines, each with the reason why it was refused."
        seq:
          type: integer
          description: The number of the commit. It is left out if the token is confined to a namespace or a key.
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
        skipped_files:
          type: array
          items: {type: object}
          description: The damaged files that the last build left out.
        num_files: {type: integer}
        num_fragments: {type: integer}
        fragments: {type: array, items: {type: string}}
        index_bytes: {type: integer}
        included_bytes: {type: integer, description: The part of index_bytes that holds included columns.}
        include:
          type: array
          items: {type: string}
          description: The columns of which the index keeps a copy. A lookup that needs no others reads no lake file.
        lake_bytes: {type: integer}
