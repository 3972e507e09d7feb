//! Consents on the command line, in `tendon.toml`, in saved plans and in each format.

use serde_json::json;

use crate::project::Project;

const ACCOUNTS: &str = "Microsoft.Storage/storageAccounts";
const MAIN: &str = "param name string = 'invoices'\nresource a 'Microsoft.Storage/storageAccounts@2023-01-01' = {\n  \
    name: name\n  location: 'westeurope'\n  kind: 'StorageV2'\n  sku: { name: 'Standard_LRS' }\n}\n";
const RENAME: &str = "main.bicep --stack s -g rg --sandbox -p name=other";

fn with_account() -> Project {
    let project = Project::new();
    project.write("main.bicep", MAIN).ok("apply main.bicep --stack s -g rg --sandbox --yes");
    project.writes();
    project
}

#[test]
fn yes_is_no_consent_and_the_printed_flag_is() {
    let project = with_account();
    project.fails(&format!("apply {RENAME} --yes"), 1, "pass `--delete-data storageAccounts/invoices`");
    assert_eq!(project.writes(), [""; 0]);
    project.ok(&format!("apply {RENAME} --yes --delete-data storageAccounts/invoices"));
    assert_eq!(project.writes(), ["PUT", "DELETE"]);
}

#[test]
fn a_module_file_that_has_lost_its_text_loses_no_data() {
    let (project, apply) = (Project::new(), "apply main.bicep --stack s -g rg --sandbox --yes");
    project.write("main.bicep", "module store 'store.bicep' = { name: 'store' }");
    project.write("store.bicep", MAIN).ok(apply);
    project.write("store.bicep", "").writes();
    project.fails(apply, 1, "--delete-data storageAccounts/invoices");
    assert_eq!(project.writes(), [""; 0]);
}

#[test]
fn every_format_marks_the_data_and_names_the_flag() {
    let project = with_account();
    for format in ["text", "markdown", "html", "mermaid"] {
        let plan =
            project.ok(&format!("plan {RENAME} -o {format}")).replace("#40;", "(").replace("#41;", ")");
        assert!(plan.contains("(data)") && plan.contains("--delete-data storageAccounts/invoices"), "{plan}");
    }
    let plan = project.json(&format!("plan {RENAME} --delete-data inv*"));
    let delete = &plan["changes"][1];
    assert_eq!(delete["data"], true);
    assert_eq!(plan["consents"], json!([{"flag": "--delete-data", "ids": [delete["id"]], "given": true}]));
}

#[test]
fn a_saved_plan_keeps_its_consents_and_takes_more() {
    for (when_saved, when_applied) in [(" --delete-data invoices", ""), ("", " --delete-data invoices")] {
        let project = with_account();
        project.ok(&format!("plan {RENAME} --out bare.json"));
        project.fails("apply bare.json --sandbox --yes", 1, "--delete-data");
        project.ok(&format!("plan {RENAME} --out plan.json{when_saved}"));
        project.ok(&format!("apply plan.json --sandbox --yes{when_applied}"));
        assert!(project.live(ACCOUNTS)[0].contains("other"));
    }
}

#[test]
fn a_deployment_stacks_saved_plan_is_not_made_stale_by_its_own_patterns() {
    let project = Project::new();
    project.write("main.bicep", MAIN).write("tendon.toml", "protect = ['vaults']\nretain = ['workspaces']");
    project.ok("apply main.bicep --stack s -g rg --sandbox --driver stack --yes");
    project.ok("plan main.bicep --stack s -g rg --sandbox --out plan.json");
    project.ok("apply plan.json --sandbox --yes");
}

#[test]
fn the_configuration_gives_standing_consents_and_describes_types() {
    let configuration = format!("[[type]]\nnames = ['{ACCOUNTS}']\ndata = false");
    for config in ["delete-data = ['inv*']", &configuration] {
        let project = with_account();
        project.write("tendon.toml", format!("max-deletes = 0\n{config}"));
        project.fails(&format!("apply {RENAME} --yes"), 1, "pass `--max-deletes 1`");
        project.ok(&format!("apply {RENAME} --yes --max-deletes 1"));
    }
}

#[test]
fn a_configuration_beside_the_template_is_not_passed_over() {
    let project = Project::new();
    let apply = "apply infra/main.bicep --stack s -g rg --sandbox --yes";
    project.write("infra/main.bicep", MAIN).write("infra/tendon.toml", "protect = ['invoices']");
    project.fails(apply, 1, "pass `--config infra");
    project.ok(&format!("{apply} --config infra/tendon.toml"));
    project.write("infra/tendon.toml", "location = 'westeurope'");
    project.fails(apply, 0, "is not the configuration that is read");
}
