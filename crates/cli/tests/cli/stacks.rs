//! Deployment stacks, from a machine that has never applied them and by a caller who may only read.

use serde_json::json;

use crate::project::{Project, identity, identity_id};

const FRESH: &str = "--sandbox --state fresh";

fn deployed() -> Project {
    let project = Project::new();
    let rest = "@secure()\nparam password string\n\
        resource data 'Microsoft.Storage/storageAccounts@2023-05-01' = {\n\
          name: 'data'\nlocation: 'westeurope'\nkind: 'StorageV2'\nsku: { name: 'Standard_LRS' }\n}\n\
        output clientId string = a.properties.clientId\n\
        output login string = 'boss/${password}'\n\
        output key string = data.listKeys().keys[0].value\n";
    project.write("main.bicep", identity("a", "") + rest).write("tendon.toml", "protect = ['id-a']");
    project.ok("apply main.bicep --stack app --driver stack -p password=hunter2-first --sandbox --yes");
    project
}

#[test]
fn a_fresh_machine_lists_and_shows_a_deployment_stack_without_its_secrets() {
    let project = deployed();
    let listed = project.json(&format!("stack list {FRESH}"));
    assert_eq!(
        [&listed[0]["name"], &listed[0]["driver"], &listed[0]["resourceCount"]],
        [&json!("app"), &json!("stack"), &json!(2)]
    );
    let (here, fresh) = (
        project.json("stack show --stack app --sandbox"),
        project.json(&format!("stack show --stack app {FRESH}")),
    );
    assert_eq!(fresh["resources"], here["resources"]);
    assert_eq!(
        (&fresh["resources"][0]["id"], &fresh["resources"][0]["marks"]),
        (&json!(identity_id("a")), &json!(["protect"]))
    );
    let client = project.ok(&format!("stack outputs clientId --stack app {FRESH}"));
    assert_eq!((client.trim().len(), &here["outputs"]["clientId"]["value"]), (36, &json!(client.trim())));
    for secret in ["login", "key"] {
        project.fails(&format!("stack outputs {secret} --stack app {FRESH}"), 1, "is a secret");
    }
    assert!(!fresh.to_string().contains("hunter2"));
}

#[test]
fn a_machine_sees_what_another_has_done_since() {
    let project = deployed();
    project.write("main.bicep", identity("a", "") + &identity("b", "") + "output added string = b.name");
    project.ok(&format!("apply main.bicep --stack app -g rg --delete-data data --yes {FRESH}"));
    assert_eq!(project.ok("stack outputs added --stack app --sandbox"), "id-b\n");
    let shown = project.ok("stack show --stack app --sandbox");
    assert!(shown.contains("id-b") && !shown.contains("storageAccounts"), "{shown}");

    project.ok("sandbox fail GET */deploymentStacks/app 403");
    let run = project.run("stack show --stack app --sandbox");
    assert!(run.out.contains("storageAccounts") && run.err.contains("its last run here"), "{run:?}");
}

#[test]
fn a_reader_plans_and_gets_outputs_by_name_and_cannot_start_an_apply() {
    let project = deployed();
    project.ok("sandbox fail POST * 403");
    project.writes();
    let run = project.run(&format!("stack show --stack app {FRESH}"));
    assert!(run.out.contains("id-a") && !run.out.contains("hunter2"), "{run:?}");
    assert_eq!(project.ok(&format!("stack outputs clientId --stack app {FRESH}")).trim().len(), 36);

    project.write("main.bicep", identity("a", "") + &identity("b", ""));
    let plan = project.json(&format!("plan main.bicep --stack app {FRESH}"));
    let actions: Vec<_> = plan["changes"].as_array().unwrap().iter().map(|it| &it["action"]).collect();
    assert_eq!(actions, ["none", "create", "delete"]);
    assert_eq!(plan["warnings"][0]["code"], "stack-export-forbidden");
    project.fails(&format!("apply main.bicep --stack app --yes {FRESH}"), 1, "exportTemplate/action");
    assert_eq!(project.writes(), [""; 0]);
}

const RECIPIENTS: &str = "resource team 'Microsoft.Insights/actionGroups@2023-01-01' = CONDITION {
  name: 'team', location: 'global', properties: { groupShortName: 'team', enabled: true } }\n";
const ALERT: &str = "resource alert 'Microsoft.Insights/activityLogAlerts@2020-10-01' = {
  name: 'alert', location: 'global'
  properties: {
    scopes: [resourceGroup().id], condition: { allOf: [] }
    actions: { actionGroups: [{ actionGroupId: resourceId('Microsoft.Insights/actionGroups', 'team') }] }
  }
}\n";
const APPLY: &str = "apply main.bicep --stack app --driver stack --sandbox --yes";

fn alerting() -> Project {
    let project = Project::new();
    project.write("main.bicep", RECIPIENTS.replace("CONDITION", "") + ALERT).ok(APPLY);
    project
}

#[test]
fn what_is_still_named_is_shown_as_detached_by_the_deployment_that_lets_go_of_it() {
    let project = alerting();
    let plan = "plan main.bicep --stack app --sandbox";
    assert!(project.write("main.bicep", ALERT).ok(plan).contains("No changes"));
    let run = project.write("main.bicep", identity("a", "") + ALERT).run(APPLY);
    assert!(run.out.contains("1 to create, 1 to detach") && run.err.contains("still-in-use"), "{run:?}");
    assert_eq!(project.live("Microsoft.Insights/actionGroups").len(), 1);
    assert!(!project.ok("stack show --stack app --sandbox").contains("actionGroups"));
}

#[test]
fn an_uncertain_delete_that_is_called_off_is_told_and_not_counted() {
    let project = alerting();
    let module = "module m 'm.bicep' = { name: 'm', params: { late: a.properties.principalId } }\n";
    project.write(
        "m.bicep",
        "param late string\n".to_owned() + &RECIPIENTS.replace("CONDITION", "if (late == '')"),
    );
    let run = project.write("main.bicep", identity("a", "") + module + ALERT).run(APPLY);
    assert!(run.out.contains("1 created, 1 detached.") && run.err.contains("still-in-use"), "{run:?}");
    assert_eq!(project.live("Microsoft.Insights/actionGroups").len(), 1);
}

#[test]
fn the_holder_of_an_open_swap_is_not_blamed_on_others() {
    let (project, stack) = (Project::example("rename-role"), "--stack app -g rg --sandbox");
    project.ok(&format!("apply before.bicep {stack} -l westeurope --driver stack --yes"));
    project.ok("sandbox fail PUT */roleAssignments/* 403");
    project.fails(&format!("apply after.bicep {stack} --yes"), 4, "could not be put back");
    let plan = project.ok(&format!("plan before.bicep {stack}"));
    assert!(plan.contains("deleted it to make room") && !plan.contains("outside"), "{plan}");
    let drift = project.ok(&format!("drift {stack}"));
    assert!(drift.contains("stopped while swapping") && !drift.contains("deleted"), "{drift}");
}
