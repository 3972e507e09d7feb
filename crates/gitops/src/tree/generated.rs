//! The files that a pull writes, read back as templates.

use serde_json::json;
use tendon_arm::{Json, ResourceId, Scope, json, same_name};
use tendon_plan::ROLE_ASSIGNMENTS;

use super::{escape, escape_brackets};
use crate::versions;

fn at<'a>(value: &'a Json, keys: &[&str]) -> Option<&'a Json> {
    keys.iter().try_fold(value, |value, key| json::get(value, key)).filter(|value| !value.is_null())
}

fn text<'a>(value: &'a Json, keys: &[&str]) -> Option<&'a str> {
    at(value, keys)?.as_str().filter(|text| !text.is_empty())
}

pub(crate) fn is_generated(template: &Json) -> bool {
    text(template, &["metadata", "_generator", "name"]) == Some("AzOps")
}

/// Whether a generated file of this type is a subscription's marker that places it nowhere, and so deploys nothing.
pub(crate) fn only_describes(first_type: &str) -> bool {
    ["Microsoft.Subscription/subscriptions", "/subscriptions"]
        .iter()
        .any(|it| it.eq_ignore_ascii_case(first_type))
}

/// The parent that the marker of a management group names.
pub(crate) fn marked_parent(group: &Json) -> Option<ResourceId> {
    ResourceId::parse(text(group, &["properties", "details", "parent", "id"])?).ok()
}

/// The resource that a parameter file without a template describes.
pub(crate) fn generic_input(parameters: &Json) -> Option<&Json> {
    at(parameters, &["parameters", "input", "value"]).filter(|input| input.is_object())
}

/// The scope inside the id that old parameter files carry. It counts wherever the file lies.
pub(crate) fn input_scope(input: &Json) -> Option<Scope> {
    let id = ResourceId::parse(text(input, &["ResourceId"]).or_else(|| text(input, &["Id"]))?).ok()?;
    std::iter::once(id.clone()).chain(id.ancestors()).find_map(|id| Scope::try_from(id).ok())
}

/// The type of the resource in a parameter file, under any key that a version of AzOps has used.
pub(crate) fn input_type(input: &Json) -> Option<&str> {
    let written =
        ["ExtensionResourceType", "ResourceType", "type"].iter().find_map(|key| text(input, &[key]));
    Some(written?.trim_start_matches("/providers/"))
}

pub(crate) fn input_name(input: &Json) -> Option<&str> {
    text(input, &["name"]).or_else(|| text(input, &["ResourceGroupName"]))
}

/// A template for the resource in a parameter file, or why there is none.
pub(crate) fn generic_template(input: &Json, region: &str) -> Result<Json, String> {
    let written = input_type(input).ok_or("it names no type")?;
    if only_describes(written) {
        return Ok(template(vec![json!({"type": written})]));
    }
    let known = versions::generic(written);
    let (resource_type, version) = known.ok_or_else(|| format!("a `{written}` needs a template"))?;
    let name = input_name(input).ok_or("it has no `name`")?;
    let mut resource = json!({"type": resource_type, "apiVersion": version, "name": name});
    if resource_type.ends_with("/managementGroups") {
        return Ok(template(management_group(resource, input)?));
    }
    for key in ["location", "identity", "sku", "tags", "properties"] {
        if let Some(value) = at(input, &[key]) {
            resource[key] = value.clone();
        }
    }
    let has_identity =
        text(&resource, &["identity", "type"]).is_some_and(|it| it.eq_ignore_ascii_case("SystemAssigned"));
    let is_regional = !resource_type.contains("Authorization") && !resource_type.contains("PolicyInsights");
    if (is_regional || has_identity) && text(&resource, &["location"]).is_none() {
        resource["location"] = region.into();
    }
    let definition = text(&resource, &["properties", "policyDefinitionId"]).filter(|_| has_identity);
    let role = definition.map(|definition| identity_role(name, definition));
    Ok(template([escape(resource)].into_iter().chain(role).collect()))
}

/// Where the settings make every pulled file a parameter file, each holds its resource whole, with its version.
pub(crate) fn whole_template(input: &Json) -> Option<Json> {
    text(input, &["apiVersion"]).map(|_| template(vec![escape(input.clone())]))
}

fn template(resources: Vec<Json>) -> Json {
    let schema = "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#";
    let generator = json!({"_generator": {"name": "AzOps"}});
    json!({"$schema": schema, "contentVersion": "1.0.0.0", "metadata": generator, "resources": resources})
}

/// Gives the identity of a policy assignment the first role that its definition lists.
fn identity_role(assignment: &str, definition: &str) -> Json {
    let (assignment, definition) = (assignment.replace('\'', "''"), definition.replace('\'', "''"));
    let role =
        format!("[reference('{definition}', '2023-04-01').policyRule.then.details.roleDefinitionIds[0]]");
    json!({
        "type": ROLE_ASSIGNMENTS,
        "apiVersion": "2022-04-01",
        "name": format!("[guid('{assignment}')]"),
        "properties": {
            "principalType": "ServicePrincipal",
            "principalId": format!("[reference('{assignment}', '2023-04-01', 'Full').identity.principalId]"),
            "roleDefinitionId": role,
        },
    })
}

/// A management group with all that is listed below it.
fn management_group(mut group: Json, input: &Json) -> Result<Vec<Json>, String> {
    let embedded = [
        "policyDefinitions",
        "policySetDefinitions",
        "policyAssignments",
        "roleDefinitions",
        "roleAssignments",
    ];
    let is_filled = |key: &&&str| {
        at(input, &["properties", key]).and_then(Json::as_array).is_some_and(|it| !it.is_empty())
    };
    if let Some(key) = embedded.iter().find(is_filled) {
        return Err(format!("its `{key}` need files of their own, which a pull writes"));
    }
    let name = text(input, &["name"]).ok_or("a management group in it has no `name`")?;
    group["name"] = name.into();
    group["scope"] = "/".into();
    group["properties"]["displayName"] = text(input, &["DisplayName"]).unwrap_or(name).into();
    if let Some(parent) = text(input, &["ParentId"]) {
        group["properties"]["details"] = json!({"parent": {"id": parent}});
    }
    let mut resources = vec![escape(group.clone())];
    for child in at(input, &["children"]).and_then(Json::as_array).into_iter().flatten() {
        if text(child, &["type"]).is_some_and(|it| it.to_lowercase().ends_with("subscriptions")) {
            resources.push(escape(json!({
                "type": "Microsoft.Management/managementGroups/subscriptions",
                "apiVersion": group["apiVersion"],
                "name": format!("{name}/{}", text(child, &["name"]).unwrap_or_default()),
                "scope": "/",
            })));
        } else {
            let parent = format!("/providers/Microsoft.Management/managementGroups/{name}");
            group["properties"]["details"] = json!({"parent": {"id": parent}});
            resources.extend(management_group(group.clone(), child)?);
        }
    }
    Ok(resources)
}

/// A generated template as it is deployed. Azure picks an identity's ids, so a file's count for nothing.
pub(crate) fn sendable(mut template: Json) -> Json {
    for resource in template.get_mut("resources").and_then(Json::as_array_mut).into_iter().flatten() {
        *resource = escape_brackets(resource.take());
        drop_additions(resource);
        if let Some(Json::Object(identity)) = resource.get_mut("identity") {
            identity.retain(|key, _| !["principalId", "tenantId"].iter().any(|it| same_name(it, key)));
        }
    }
    template
}

/// Drops what only Resource Graph, or PowerShell under AzOps 1.x, says of a resource. Azure ignores it in
/// a write and never gives it back, so it would show as a change for ever.
pub(crate) fn drop_additions(resource: &mut Json) {
    let resource_type = input_type(resource).unwrap_or_default().to_lowercase();
    let Some(resource) = resource.as_object_mut() else { return };
    if resource_type.starts_with("microsoft.authorization/policy") {
        resource.retain(|key, value| key != "kind" && (key != "location" || value != "global"));
    } else if same_name(&resource_type, ROLE_ASSIGNMENTS)
        && let Some(Json::Object(properties)) = resource.get_mut("properties")
    {
        properties
            .retain(|key, _| !["DisplayName", "ObjectType", "RoleDefinitionName"].contains(&key.as_str()));
    }
}
