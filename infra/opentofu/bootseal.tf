# Registers each record in local.instances with a Bootseal broker. See docs/opentofu.md.

terraform {
  required_version = ">= 1.11"
  required_providers {
    restapi = {
      source  = "Mastercard/restapi"
      version = "3.0.0"
    }
  }
}

# The provider sends the same headers with every request. So one copy of it can only create an
# instance, and the other can only change or delete one that exists.
provider "restapi" {
  alias                = "create"
  headers              = { If-None-Match = "*" }
  create_method        = "PUT"
  write_returns_object = true
}

provider "restapi" {
  alias                = "change"
  headers              = { If-Match = "*" }
  create_method        = "PUT"
  write_returns_object = true
}

# Creates the instance and holds its token. It fails if the id is taken.
resource "restapi_object" "registration" {
  provider                = restapi.create
  for_each                = local.instances
  object_id               = each.key
  path                    = "/v1/instances"
  create_path             = "/v1/instances/{id}"
  data                    = sensitive(jsonencode(each.value))
  ignore_server_additions = true

  # This copy of the provider can neither change nor delete, so the record below does both.
  update_method  = "GET"
  destroy_method = "GET"

  # This changes nothing. It gives the check below a value that is known before the token exists.
  ignore_changes_to = []

  lifecycle {
    ignore_changes = [data]
    postcondition {
      condition     = issensitive(self.ignore_changes_to)
      error_message = "Set API_DATA_IS_SENSITIVE=true, or the provider prints the instance's token."
    }
  }
}

# Writes each later change as a whole record, and deletes the instance.
resource "restapi_object" "record" {
  provider                = restapi.change
  for_each                = local.instances
  object_id               = restapi_object.registration[each.key].object_id
  path                    = "/v1/instances"
  create_path             = "/v1/instances/{id}"
  data                    = sensitive(jsonencode(each.value))
  ignore_server_additions = true

  lifecycle {
    replace_triggered_by = [restapi_object.registration[each.key].create_response]
    precondition {
      condition = (
        try(jsondecode(restapi_object.registration[each.key].api_response).createdAt, null) ==
        jsondecode(restapi_object.registration[each.key].create_response).createdAt
      )
      error_message = "The instance ${each.key} was deleted or replaced outside OpenTofu."
    }
  }
}

locals {
  replies   = { for id, it in restapi_object.registration : id => sensitive(jsondecode(it.create_response)) }
  tokens    = { for id, reply in local.replies : id => lookup(reply, "token", null) }
  seed_urls = { for id, reply in local.replies : id => lookup(reply, "seedUrl", null) }
}
