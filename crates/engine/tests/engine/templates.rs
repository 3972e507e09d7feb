//! Small templates, built from parts.

use serde_json::json;
use tendon_arm::Json;

use crate::world::id;

pub const READER: &str =
    "/providers/Microsoft.Authorization/roleDefinitions/acdd72a7-3385-48ef-bd42-f606fba81ae7";
pub const ALICE: &str = "aaaaaaaa-0000-4000-8000-000000000001";
pub const BOB: &str = "bbbbbbbb-0000-4000-8000-000000000002";
pub const OLD: &str = "00000000-0000-4000-8000-00000000000a";
pub const NEW: &str = "00000000-0000-4000-8000-00000000000b";

pub fn template(resources: impl IntoIterator<Item = Json>) -> Json {
    json!({
        "$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
        "contentVersion": "1.0.0.0",
        "resources": Json::from_iter(resources),
    })
}

/// `base` with `more` merged into it.
pub fn with(mut base: Json, more: Json) -> Json {
    match (&mut base, more) {
        (Json::Object(members), Json::Object(more)) => {
            for (name, value) in more {
                let old = members.entry(name).or_insert(Json::Null);
                *old = with(old.take(), value);
            }
            base
        }
        (_, more) => more,
    }
}

/// A resource in the group, from `Network/virtualNetworks/a/subnets/b`. A top-level one gets a location.
pub fn resource(path: &str, properties: Json) -> Json {
    let id = id(path);
    let mut resource = json!({"type": id.resource_type(), "apiVersion": "2024-01-01", "name": id.full_name(), "properties": properties});
    match id.parent().filter(|parent| parent.resource_group().is_some() && parent.name() != "rg") {
        Some(parent) if !id.is_child() => resource["scope"] = parent.as_str().into(),
        None if !path.starts_with("Authorization") => resource["location"] = "westeurope".into(),
        _ => {}
    }
    resource
}

pub fn after(resource: Json, paths: &[&str]) -> Json {
    with(resource, json!({"dependsOn": paths.iter().map(|path| id(path)).collect::<Vec<_>>()}))
}

/// The expression that reads `rest` of a resource's properties.
pub fn read(path: &str, rest: &str) -> String {
    format!("[reference('{}', '2024-01-01').{rest}]", id(path))
}

pub fn module(name: &str, parameters: Json, inner: Json) -> Json {
    json!({
        "type": "Microsoft.Resources/deployments", "apiVersion": "2022-09-01", "name": name,
        "properties": {
            "mode": "Incremental", "expressionEvaluationOptions": {"scope": "inner"}, "parameters": parameters, "template": inner,
        },
    })
}

/// `resource` in a module, under a condition that is known only once the identity `worker` exists.
pub fn deferred(resource: Json) -> Json {
    let inner = template([with(resource, json!({"condition": "[not(empty(parameters('p')))]"}))]);
    let inner = with(inner, json!({"parameters": {"p": {"type": "string"}}}));
    let late = module("late", json!({"p": {"value": principal_of("worker")}}), inner);
    template([identity("worker"), after(late, &["ManagedIdentity/userAssignedIdentities/worker"])])
}

pub fn identity(name: &str) -> Json {
    resource(&format!("ManagedIdentity/userAssignedIdentities/{name}"), Json::Null)
}

pub fn principal_of(name: &str) -> String {
    read(&format!("ManagedIdentity/userAssignedIdentities/{name}"), "principalId")
}

pub fn storage(name: &str) -> Json {
    let account =
        resource(&format!("Storage/storageAccounts/{name}"), json!({"minimumTlsVersion": "TLS1_2"}));
    with(account, json!({"kind": "StorageV2", "sku": {"name": "Standard_LRS"}}))
}

pub fn grant(name: &str, principal: &str) -> Json {
    let properties =
        json!({"principalId": principal, "roleDefinitionId": READER, "principalType": "ServicePrincipal"});
    resource(&format!("Authorization/roleAssignments/{name}"), properties)
}

pub fn workspace(name: &str) -> Json {
    resource(&format!("OperationalInsights/workspaces/{name}"), json!({"sku": {"name": "PerGB2018"}}))
}

/// A diagnostic setting on storage account `data`.
pub fn setting(name: &str, workspace: &str, categories: &[&str]) -> Json {
    let entry =
        |it: &&str| json!({if *it == "allLogs" { "categoryGroup" } else { "category" }: it, "enabled": true});
    let properties = json!({
        "workspaceId": id(&format!("OperationalInsights/workspaces/{workspace}")),
        "logs": categories.iter().map(entry).collect::<Vec<_>>(),
    });
    resource(
        &format!("Storage/storageAccounts/data/providers/Microsoft.Insights/diagnosticSettings/{name}"),
        properties,
    )
}

/// The settings, with their storage account and two workspaces.
pub fn logging(settings: impl IntoIterator<Item = Json>) -> Json {
    template([storage("data"), workspace("logs"), workspace("other")].into_iter().chain(settings))
}

pub fn network(properties: Json) -> Json {
    resource(
        "Network/virtualNetworks/net",
        with(json!({"addressSpace": {"addressPrefixes": ["10.0.0.0/16"]}}), properties),
    )
}

pub fn subnet(name: &str, prefix: &str) -> Json {
    resource(&format!("Network/virtualNetworks/net/subnets/{name}"), json!({"addressPrefix": prefix}))
}

pub fn interface(name: &str, subnet: &str) -> Json {
    let subnet = id(&format!("Network/virtualNetworks/net/subnets/{subnet}"));
    let configuration = json!({"name": "primary", "properties": {"subnet": {"id": subnet}}});
    resource(&format!("Network/networkInterfaces/{name}"), json!({"ipConfigurations": [configuration]}))
}

pub fn rule_properties(priority: u32, access: &str) -> Json {
    json!({
        "priority": priority, "access": access, "direction": "Inbound", "protocol": "Tcp", "sourcePortRange": "*",
        "destinationPortRange": "443", "sourceAddressPrefix": "*", "destinationAddressPrefix": "*",
    })
}

pub fn lock(path: &str, level: &str) -> Json {
    resource(path, json!({"level": level}))
}
