openapi: 3.0.3
info: {title: Cases, version: "1"}
servers: [{url: "https://cases.example.com"}]
security: [{key: []}]
paths:
  /cases/{id}:
    summary: One case
    get:
      operationId: get_case
      summary: Get a case
      description: Find a case by its reference.
      parameters:
        - $ref: "#/components/parameters/Id"
        - {name: depth, in: query, description: How deep., schema: {type: integer, minimum: 1, enum: [1, 2]}}
      responses:
        "200": {$ref: "#/components/responses/Case"}
        default: {description: An error.}
    put:
      operationId: save_case
      description: Replace a case with this one.
      x-ibm-operation: {action: update}
      x-ibm-orchestrate-inject-context: {request_body_path: context}
      security: [{bearer: []}]
      parameters: [{$ref: "#/components/parameters/Id"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Case"}}}}
      responses: {"202": {description: Accepted.}}
      callbacks:
        done:
          "{$request.header.callbackUrl}":
            post:
              requestBody: {content: {application/json: {schema: {type: object}}}}
              responses: {"202": {description: Seen., content: {application/json: {schema: {type: string}}}}}
components:
  parameters:
    Id: {name: id, in: path, required: true, description: The reference., schema: {type: string}}
  responses:
    Case:
      description: The case.
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Case"}}}}
  schemas:
    Case:
      type: object
      required: [status]
      properties:
        status: {type: string, title: Status, example: open}
        notes: {type: array, uniqueItems: true, items: {anyOf: [{$ref: "#/components/schemas/Note"}]}}
    Note: {type: string, maxLength: 200}
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Key}
    bearer: {type: http, scheme: bearer}
    oauth: {type: oauth2, flows: {}}
