//! What a push deletes, and what it must not.

use serde_json::json;
use tendon_engine::Status;
use tendon_gitops::{Effect, Request};
use tendon_sandbox::{self as sandbox, Fault};

use crate::case::*;
use crate::pull::{governed, role_file};

const MARKER: &str = "rg/microsoft.resources_resourcegroups-app.json";

/// `a.json` has been pushed with these things in it.
async fn having(names: &[&str]) -> Case {
    let case = Case::deleting().await;
    case.write("rg/a.json", things(names));
    case.push().await;
    case
}

#[tokio::test(start_paused = true)]
async fn t2_deletes_with_a_readme_edit_succeed() {
    let case = having(&["a"]).await;
    case.remove("rg/a.json");
    case.write("README.md", "Hello");
    case.write("rg/notes.md", "Hello");
    case.write("elsewhere/root/b.json", things(&["b"]));
    let effects: Vec<Effect> = case.validate().await.files.iter().map(|file| file.effect).collect();
    assert_eq!(effects, [Effect::None, Effect::None, Effect::Removes, Effect::None]);
    assert_eq!(case.push().await, ["DELETE a"]);
}

#[tokio::test(start_paused = true)]
async fn t3_what_a_split_or_converted_file_still_declares_is_never_deleted() {
    let case = having(&["a", "b", "gone"]).await;
    case.remove("rg/a.json");
    case.write("rg/a.bicep", bicep_thing("'a'"));
    case.write("rg/b.bicep", bicep_thing("'b'"));
    assert_eq!(case.push().await, ["DELETE gone"]);
}

#[tokio::test(start_paused = true)]
async fn t3_what_an_unchanged_file_declares_is_never_deleted() {
    let case = having(&["shared"]).await;
    case.write("rg/b.json", things(&["shared", "b"]));
    case.push().await;
    case.remove("rg/b.json");
    assert_eq!(case.push().await, ["DELETE b"]);
}

#[tokio::test(start_paused = true)]
async fn t4_display_settings_put_nothing_on_the_list() {
    let case = having(&["a"]).await;
    case.seed("rg@Example/things/other", json!({}));
    case.configure(json!({"CustomTemplateResourceDeletion": "true", "WhatifExcludedChangeTypes": []}));
    case.remove("rg/a.json");
    assert_eq!(case.push().await, ["DELETE a"]);
}

#[tokio::test(start_paused = true)]
async fn t6_t7_a_delete_that_fails_late_fails_the_push_and_keeps_what_it_needs() {
    let case = having(&["a"]).await;
    case.write("rg/b.json", user("b", "a"));
    case.push().await;
    case.sandbox
        .fail(Fault::new("DELETE", "*/b", sandbox::Effect::FailWhilePolling { code: "Broken".into() }))
        .unwrap();
    ["rg/a.json", "rg/b.json"].iter().for_each(|file| case.remove(file));
    case.commit("Remove");
    let pushed = case.push_with(Request::default()).await.unwrap();
    assert!(pushed.status == Status::Failed && problems(&pushed).contains("Broken"), "{}", problems(&pushed));
    assert_eq!(case.writes(), ["DELETE b"]);
}

#[tokio::test(start_paused = true)]
async fn t8_a_missing_dependant_is_found_before_any_write() {
    let case = governed().await;
    case.sandbox.remove(&id("rg@Authorization/locks/keep")).unwrap();
    case.pull().await;
    case.push().await;
    case.write("rg/a.json", things(&["a"]));
    case.remove("mg/microsoft.authorization_policydefinitions-tagged.parameters.json");
    let dependants = [
        "mg/microsoft.authorization_policysetdefinitions-all.parameters.json",
        "sub/microsoft.authorization_policyassignments-tags.json",
    ];
    let refusal = case.refusal().await;
    assert!(dependants.iter().all(|file| refusal.contains(&path(file))), "{refusal}");

    dependants.iter().for_each(|file| case.remove(file));
    let exemption = "rg/microsoft.authorization_policyexemptions-old.json";
    assert!(case.refusal().await.contains(exemption.trim_start_matches("rg/")));
    case.remove(exemption);
    let writes = case.push().await;
    assert_eq!((writes.len(), &*writes[0], &*writes[4]), (5, "PUT a", "DELETE Tagged"), "{writes:?}");
}

#[tokio::test(start_paused = true)]
async fn t8_the_roles_of_an_assignments_identity_must_go_with_it() {
    let case = Case::deleting().await;
    let rule = json!({"then": {"effect": "modify", "details": {"roleDefinitionIds": [READER]}}});
    case.seed("sub@Authorization/policyDefinitions/fix", json!({"properties": {"policyRule": rule}}));
    let mut assignment = authorization(
        "policyAssignments",
        "fix",
        json!({"policyDefinitionId": id("sub@Authorization/policyDefinitions/fix")}),
    );
    assignment["identity"] = json!({"type": "SystemAssigned"});
    case.write("sub/fix.parameters.json", parameters(json!({"input": assignment})));
    assert_eq!(case.push().await.len(), 2, "the generic template adds the role");
    case.pull().await;
    case.remove("sub/fix.parameters.json");
    case.commit("Leave it to the pulled files");
    case.git(&["update-ref", "refs/tendon/pushed", "HEAD"]);

    case.remove("sub/microsoft.authorization_policyassignments-fix.json");
    assert!(case.refusal().await.contains("microsoft.authorization_roleassignments-"));
}

#[tokio::test(start_paused = true)]
async fn t9_a_lock_that_is_removed_in_the_same_change_goes_first() {
    let case = having(&["a"]).await;
    case.write("rg/lock.json", template([authorization("locks", "frozen", json!({"level": "ReadOnly"}))]));
    case.push().await;
    case.remove("rg/lock.json");
    case.write("rg/b.bicep", bicep_thing("'b'"));
    case.remove("rg/a.json");
    assert_eq!(case.push().await, ["DELETE frozen", "PUT b", "DELETE a"]);
}

#[tokio::test(start_paused = true)]
async fn t9_a_collision_is_swapped_between_files_and_within_one() {
    let case = Case::deleting().await;
    case.write("rg/old.json", template([role(1)]));
    case.push().await;
    case.remove("rg/old.json");
    for number in [2, 3] {
        case.write("rg/new.json", template([role(number)]));
        assert_eq!(
            case.push().await,
            [format!("DELETE {}", guid(number - 1)), format!("PUT {}", guid(number))]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn t10_a_delete_beside_a_rename_is_carried_out_and_the_rename_deletes_nothing() {
    let case = having(&["a"]).await;
    case.write("rg/b.json", format!("{:#}", things(&["b1", "b2", "b3", "dropped"])));
    case.push().await;
    ["rg/a.json", "rg/b.json"].iter().for_each(|file| case.remove(file));
    case.write("rg/c.json", format!("{:#}", things(&["b1", "b2", "b3"])));
    assert_eq!(case.push().await, ["DELETE a"]);
}

#[tokio::test(start_paused = true)]
async fn a_resource_taken_out_of_a_file_stays_as_under_azops_unless_pruning_is_allowed() {
    let case = having(&["a", "b", "c"]).await;
    case.write("rg/a.json", things(&["a", "b"]));
    assert_eq!(changes(&case.validate().await), ["Detach c"]);
    assert_eq!(case.push().await, [""; 0]);
    case.write("rg/a.json", things(&["a"]));
    assert_eq!(case.succeed(allowing("prune")).await, ["DELETE b"]);
}

#[tokio::test(start_paused = true)]
async fn without_the_setting_hand_written_files_delete_nothing_and_the_rest_goes_on() {
    let case = Case::pushed(json!({})).await;
    let rule = |name: &str| {
        let properties = json!({"priority": 100, "direction": "Inbound", "description": name});
        let kind = "Microsoft.Network/networkSecurityGroups/securityRules";
        json!({"type": kind, "apiVersion": "2024-01-01", "name": format!("edge/{name}"), "properties": properties})
    };
    case.seed("rg@Network/networkSecurityGroups/edge", json!({}));
    case.write("rg/a.json", template([thing("a", json!({})), role(1), rule("web")]));
    case.push().await;
    case.remove("rg/a.json");
    case.write("rg/b.json", template([rule("mail")]));
    assert!(case.refusal().await.contains("`Core.CustomTemplateResourceDeletion` is off"));
    case.write("rg/b.json", things(&["b"]));
    assert!(warnings(&case.validate().await).contains("`Core.CustomTemplateResourceDeletion` is off"));
    assert_eq!(case.push().await, ["PUT b"]);
}

#[tokio::test(start_paused = true)]
async fn without_the_setting_a_renamed_assignment_is_swapped_and_nothing_else_goes() {
    let case = Case::pushed(json!({})).await;
    case.write("rg/a.json", template([thing("a", json!({})), thing("b", json!({})), role(1)]));
    case.push().await;
    case.sync().await;
    let swap = |from, to| [format!("DELETE {}", guid(from)), format!("PUT {}", guid(to))];

    case.write("rg/a.json", template([thing("a", json!({})), role(2)]));
    assert_eq!(case.succeed(allowing("prune")).await, swap(1, 2));
    case.write("rg/a.json", things(&["a"]));
    case.write("rg/access.json", template([role(3)]));
    assert_eq!(case.push().await, swap(2, 3));
    case.remove("rg/access.json");
    case.write("rg/roles.json", format!("{:#}", template([role(4)])));
    assert_eq!(case.push().await, swap(3, 4));
    case.remove("rg/roles.json");
    assert_eq!(case.push().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn only_generated_files_of_the_supported_types_delete() {
    let case = governed().await;
    case.sandbox.remove(&id("rg@Authorization/locks/keep")).unwrap();
    case.pull().await;
    case.push().await;
    case.configure(
        json!({"DeletionSupportedResourceType": ["roleAssignments", "Microsoft.Network/virtualNetworks"]}),
    );
    case.remove(&role_file("rg", 2));
    case.remove("rg/microsoft.network_virtualnetworks-hub.json");
    case.remove("rg/microsoft.authorization_policyexemptions-old.json");
    assert_eq!(case.push().await, [format!("DELETE {}", guid(2))]);
}

#[tokio::test(start_paused = true)]
async fn a_group_goes_after_its_files_and_takes_other_contents_only_with_consent() {
    let case = having(&["a"]).await;
    case.seed("rg@Example/things/unknown", json!({}));
    case.remove(MARKER);
    assert_eq!(changes(&case.validate().await), ["Detach app"]);
    case.remove("rg/a.json");
    assert!(case.refusal().await.contains(&format!("delete-contents {}", id("rg"))));
    case.add_lines(&case.validate().await.missing_lines);
    assert_eq!(case.push().await, ["DELETE a", "DELETE app"]);
}

#[tokio::test(start_paused = true)]
async fn a_mass_delete_needs_its_own_consent() {
    let names: Vec<String> = (0..=Request::MAX_DELETES).map(|number| format!("n{number}")).collect();
    let case = having(&names.iter().map(String::as_str).collect::<Vec<_>>()).await;
    case.remove("rg/a.json");
    assert!(case.refusal().await.contains("would delete 51 resources, and the limit is 50"));
    let higher = case.validate_with(Request { max_deletes: 51, ..Request::default() }).await.unwrap();
    assert!(higher.plan.refusals.is_empty());
    case.add_lines(&["max-deletes 50".into()]);
    assert_eq!(case.validate().await.missing_lines, ["max-deletes 51"]);
    case.add_lines(&["max-deletes 51".into()]);
    assert_eq!(case.push().await.len(), 51);
}

#[tokio::test(start_paused = true)]
async fn t22_removing_only_a_parameter_file_lists_the_resources_and_needs_consent() {
    let case = Case::deleting().await;
    case.write("rg/a.bicep", format!("param name string\n{}", bicep_thing("name")));
    case.write("rg/a.parameters.json", parameters(json!({"name": "one"})));
    case.push().await;
    case.remove("rg/a.parameters.json");
    assert!(case.refusal().await.contains("things/one"));
    assert!(case.validate_with(allowing("parameter-delete")).await.unwrap().plan.refusals.is_empty());
    case.add_lines(&case.validate().await.missing_lines);
    assert_eq!(case.push().await, ["DELETE one"]);
    case.remove("rg/a.bicep");
    assert_eq!(case.push().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_resource_is_not_deleted_while_a_new_file_may_turn_out_to_declare_it() {
    let case = having(&["a", "gone"]).await;
    case.remove("rg/a.json");
    // On several lines, so that git does not take it for the removed file.
    case.write("rg/b.json", format!("{:#}", template([thing("b", json!({"next": "a"}))])));
    let name = "[reference(resourceId('Microsoft.Example/things', 'b'), '2024-01-01').next]";
    let inner = template([thing("[parameters('name')]", json!({}))]);
    let mut module = json!({"type": "Microsoft.Resources/deployments", "apiVersion": "2022-09-01", "name": "m", "properties": {
        "mode": "Incremental", "expressionEvaluationOptions": {"scope": "inner"}, "parameters": {"name": {"value": name}}, "template": inner,
    }});
    module["properties"]["template"]["parameters"] = json!({"name": {"type": "string"}});
    case.write("rg/c.json", format!("{:#}", template([module])));
    assert_eq!(case.push().await, ["PUT b", "DELETE gone"]);
}

#[tokio::test(start_paused = true)]
async fn a_file_with_a_key_vault_reference_keeps_and_deletes_as_any_other() {
    let case = having(&["shared"]).await;
    write_with_secret(&case, "s", &["shared", "own", "dropped"]);
    let carried = async || {
        let writes = case.push().await;
        sorted(writes.iter().map(|write| write.split('-').take(2).collect::<Vec<_>>().join(" ")).collect())
    };
    assert_eq!(carried().await, ["PUT tendon dropped", "PUT tendon own", "PUT tendon shared"]);
    case.remove("rg/a.json");
    assert_eq!(case.push().await, [""; 0]);
    write_with_secret(&case, "s", &["shared", "own"]);
    assert_eq!(case.push().await, [""; 0]);
    // Only the deployments that carried them tell which version they have.
    write_with_secret(&case, "s", &["own", "shared"]);
    case.seed("rg@KeyVault/vaults/kv/secrets/s", json!({"properties": {"value": "rotated"}}));
    assert_eq!(carried().await, ["PUT tendon own", "PUT tendon shared"]);
    ["rg/s.json", "rg/s.parameters.json"].iter().for_each(|file| case.remove(file));
    assert_eq!(sorted(case.push().await), ["DELETE own", "DELETE shared"]);
}

#[tokio::test(start_paused = true)]
async fn a_module_that_takes_a_secret_is_deleted_with_its_file() {
    let case = Case::deleting().await;
    write_with_secret(&case, "s", &["other"]);
    case.write("m.bicep", format!("@secure()\nparam key string\n{}", bicep_thing("'a'")));
    let vault = "resource kv 'Microsoft.KeyVault/vaults@2023-07-01' existing = { name: 'kv' }";
    let module = "module m '../../../../../m.bicep' = { name: 'm', params: { key: kv.getSecret('s') } }";
    case.write("rg/a.bicep", format!("{vault}\n{module}\n"));
    case.push().await;
    case.remove("rg/a.bicep");
    assert_eq!(case.push().await, ["DELETE a"]);
}

#[tokio::test(start_paused = true)]
async fn a_rename_that_forgets_the_parameter_file_deletes_nothing() {
    let settings =
        json!({"CustomTemplateResourceDeletion": true, "AllowMultipleTemplateParameterFiles": true});
    let case = Case::pushed(settings).await;
    case.write("rg/t.bicep", format!("param name string\n{}", bicep_thing("name")));
    case.write("rg/t.parameters.json", parameters(json!({"name": "data"})));
    case.push().await;
    case.git(&["mv", &path("rg/t.bicep"), &path("rg/u.bicep")]);
    assert_eq!(changes(&case.validate().await), ["Detach data"]);
    assert_eq!(case.push().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_rename_of_a_file_and_its_resources_only_swaps_what_is_in_the_way() {
    let case = Case::deleting().await;
    case.write("rg/old.json", format!("{:#}", template([thing("old", json!({})), role(1)])));
    case.push().await;
    case.remove("rg/old.json");
    case.write("rg/new.json", format!("{:#}", template([thing("new", json!({})), role(2)])));
    let swapped = [format!("DELETE {}", guid(1)), format!("PUT {}", guid(2)), "PUT new".into()];
    assert_eq!(sorted(case.push().await), swapped);
}

#[tokio::test(start_paused = true)]
async fn a_broken_file_stops_only_the_deletes_that_its_scope_holds_until_it_is_skipped() {
    for (broken, is_in_the_way) in [("rg/x.bicep", true), ("mg/x.bicep", true), ("sub/other/x.bicep", false)]
    {
        let case = having(&["a"]).await;
        case.write(broken, "resource");
        case.git(&["update-ref", "refs/tendon/pushed", &case.commit("Break")]);
        case.remove("rg/a.json");
        if is_in_the_way {
            assert!(case.refusal().await.contains("x.bicep` may still declare it"), "{broken}");
            case.add_lines(&[format!("skip {}", path(broken))]);
        }
        assert_eq!(case.push().await, ["DELETE a"], "{broken}");
    }
}

#[tokio::test(start_paused = true)]
async fn pulled_resource_files_are_no_consent_to_delete_a_groups_contents() {
    let case = Case::pushed(json!({})).await;
    case.write("rg/microsoft.example_things-a.json", generated(thing("a", json!({}))));
    case.push().await;
    [MARKER, "rg/microsoft.example_things-a.json"].iter().for_each(|file| case.remove(file));
    assert!(case.refusal().await.contains("--delete-contents"));
    case.give_up("rg");
    assert!(case.refusal().await.contains("--delete-contents"));
    assert_eq!(case.succeed(allowing("group-contents")).await, ["DELETE app"]);
}

#[tokio::test(start_paused = true)]
async fn the_guards_of_the_base_hold_for_what_a_delete_takes_along() {
    for (key, refusal) in [("protect", "protected"), ("retain", "retained")] {
        let case = Case::pushed(json!({})).await;
        case.write("tendon.toml", format!("{key} = ['precious']"));
        case.push().await;
        case.seed("rg@Example/things/precious", json!({"location": "westeurope"}));
        ["tendon.toml", MARKER].iter().for_each(|file| case.remove(file));
        case.give_up("rg");
        case.add_lines(&[format!("delete-contents {}", id("rg"))]);
        let said = case.refusal().await;
        assert!(said.contains("precious") && said.contains(refusal), "{said}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_mistaken_pattern_in_the_base_stops_no_delete() {
    let case = Case::deleting().await;
    case.write("tendon.toml", "protect = ['Microsoft.Storag']");
    case.write("rg/a.json", things(&["a"]));
    case.push().await;
    ["tendon.toml", "rg/a.json"].iter().for_each(|file| case.remove(file));
    assert_eq!(case.push().await, ["DELETE a"]);
}

#[tokio::test(start_paused = true)]
async fn a_template_that_becomes_a_module_is_warned_of_then_and_at_its_removal() {
    let case = Case::deleting().await;
    case.seed("other", json!({"location": "westeurope"}));
    case.pull().await;
    case.write("sub/other/x.bicep", bicep_thing("'x'"));
    case.push().await;
    case.write("rg/a.bicep", "module m '../other/x.bicep' = { name: 'm' }");
    assert!(warnings(&case.validate().await).contains("x.bicep` is no longer deployed by itself"));
    assert_eq!(case.push().await, ["PUT x"]);
    ["rg/a.bicep", "sub/other/x.bicep"].iter().for_each(|file| case.remove(file));
    assert!(warnings(&case.validate().await).contains("x.bicep` was a module"));
    assert_eq!(case.push().await, ["DELETE x"]);
}
