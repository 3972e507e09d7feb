//! `tendon drift`, and `--patch`.

use serde_json::{Value as Json, json};
use tendon_sandbox::{Fault, Sandbox};

use crate::project::{GROUP, Project};

const STACK: &str = "--stack s -g rg --sandbox";
const SHOP: &str = "
param tier string = 'Hot'
@secure()
param word string = 'made-up-word-1'
var team = 'blue'
resource app 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: 'app'
  location: 'westeurope'
  tags: { team: team, word: word, own: 'x-${team}' }
}
resource data 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: 'data'
  location: 'westeurope'
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  tags: { team: team }
  properties: { accessTier: tier }
}
resource keep 'Microsoft.Authorization/locks@2020-05-01' = { scope: data, name: 'keep', properties: { level: 'CanNotDelete' } }
resource nsg 'Microsoft.Network/networkSecurityGroups@2023-09-01' = {
  name: 'web'
  location: 'westeurope'
  properties: { securityRules: [] }
}
";
const APP: &str = "ManagedIdentity/userAssignedIdentities/app";
const DATA: &str = "Storage/storageAccounts/data";

fn id(path: &str) -> tendon_arm::ResourceId {
    format!("{GROUP}/providers/Microsoft.{path}").parse().unwrap()
}

fn applied(template: &str, flags: &str) -> (Project, Sandbox) {
    let project = Project::new();
    project.write("main.bicep", template).ok(format!("apply main.bicep {STACK} -y {flags}").trim_end());
    let sandbox = Sandbox::open(project.path(".tendon/sandbox")).unwrap();
    (project, sandbox)
}

/// Each as `kind name`.
fn found(report: &Json) -> Vec<String> {
    let line = |it: &Json| {
        format!("{} {}", it["kind"].as_str().unwrap(), it["id"].as_str().unwrap().rsplit('/').next().unwrap())
    };
    let mut all: Vec<String> = report["drift"].as_array().unwrap().iter().map(line).collect();
    all.sort();
    all
}

fn tamper(sandbox: &Sandbox) {
    let ssh = json!({"properties": {"priority": 100, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
        "sourceAddressPrefix": "*", "destinationPortRange": "22", "description": "<script>`x`\u{1b}[2J"}});
    sandbox.seed(&id("Network/networkSecurityGroups/web/securityRules/ssh"), ssh).unwrap();
    let owner = "/providers/Microsoft.Authorization/roleDefinitions/8e3af657-a8ff-443c-a75c-2fe8c4bcb635";
    let grant = json!({"properties": {"principalId": "p", "roleDefinitionId": owner}});
    sandbox.seed(&id(&format!("{DATA}/providers/Microsoft.Authorization/roleAssignments/g")), grant).unwrap();
    sandbox.edit(&id(DATA), &json!({"properties": {"allowBlobPublicAccess": true}})).unwrap();
    sandbox.seed(&id(&format!("{DATA}/blobServices/default/containers/loot")), json!({})).unwrap();
    sandbox.seed(&id("Network/routeTables/stray"), json!({})).unwrap();
    sandbox.remove(&id(&format!("{DATA}/providers/Microsoft.Authorization/locks/keep"))).unwrap();
}

const TAMPERED: [&str; 6] =
    ["added g", "added loot", "added ssh", "added stray", "changed data", "deleted keep"];

#[test]
fn what_a_plan_passes_over_is_drift_with_its_impact_and_author() {
    for driver in ["", "--driver stack"] {
        let (project, sandbox) = applied(SHOP, driver);
        assert!(
            project
                .ok(&format!("drift {STACK} --exit-code --deep"))
                .contains("No drift; 4 resources checked.")
        );
        tamper(&sandbox);
        std::fs::remove_file(project.path("main.bicep")).unwrap();
        project.writes();
        let report = project.json(&format!("drift {STACK}"));
        assert_eq!(found(&report), TAMPERED, "{report:#}");
        assert!(
            report["drift"].as_array().unwrap().iter().all(|it| it["by"] == "someone@sandbox.invalid"),
            "{report:#}"
        );
        let impact = report["impact"].to_string();
        for words in ["`Owner`", "`22`", "no sign-in", "lock"] {
            assert!(impact.contains(words), "{words}: {impact}");
        }
        assert_eq!(project.run(&format!("drift {STACK} --exit-code")).code, 3);
        assert!(project.writes().is_empty());
    }
}

#[test]
fn a_log_that_may_not_be_read_costs_only_the_authors() {
    let (project, sandbox) = applied(SHOP, "");
    tamper(&sandbox);
    sandbox.fail(Fault::refuse("GET", "*/eventtypes/*", 403, "AuthorizationFailed")).unwrap();
    let report = project.json(&format!("drift {STACK}"));
    assert_eq!(found(&report), TAMPERED);
    assert_eq!(report["unchecked"].as_array().unwrap().len(), 1);
    assert_eq!(found(&project.json(&format!("drift {STACK} --expect routeTables --expect data"))).len(), 4);
}

#[test]
fn azures_text_stays_text_and_no_secret_is_shown() {
    let (project, sandbox) = applied(SHOP, "");
    tamper(&sandbox);
    sandbox.edit(&id(APP), &json!({"tags": {"word": "made-up-word-2"}})).unwrap();
    sandbox.edit(&id("Network/routeTables/stray"), &json!({"tags": {"note": "A-made-up-word-3"}})).unwrap();
    for format in ["text", "markdown", "html", "json"] {
        let drawn = project.ok(&format!("drift {STACK} --full -o {format}"));
        assert!(
            drawn.contains("script") && !drawn.contains('\u{1b}') && !drawn.contains("made-up-word"),
            "{drawn}"
        );
        assert!(format != "html" || !drawn.contains("<script"));
    }
}

#[test]
fn a_holder_that_could_not_be_put_back_is_named() {
    let project = Project::example("rename-role");
    project.ok(&format!("apply before.bicep {STACK} -y -l westeurope"));
    project.ok("sandbox fail PUT */roleAssignments/* 403 always");
    project.fails(&format!("apply after.bicep {STACK} -y"), 4, "could not be put back");
    assert!(project.ok(&format!("drift {STACK}")).contains("A run stopped while swapping it"));
}

#[test]
fn another_stacks_resource_and_what_azure_makes_for_it_are_no_drift() {
    let (project, sandbox) = applied(SHOP, "");
    let other =
        "resource t 'Microsoft.Network/routeTables@2023-09-01' = { name: 't', location: 'westeurope' }";
    project.write("other.bicep", other).ok("apply other.bicep --stack other -g rg --sandbox -y");
    project.ok(&format!("drift {STACK} --exit-code"));
    let made = format!("{GROUP}/providers/Microsoft.Network/networkInterfaces/made").parse().unwrap();
    for (manager, code) in [("t", 0), ("nobodys", 3)] {
        let manager = format!("{GROUP}/providers/Microsoft.Network/routeTables/{manager}");
        sandbox.seed(&made, json!({"location": "westeurope", "managedBy": manager})).unwrap();
        assert_eq!(project.run(&format!("drift {STACK} --exit-code")).code, code);
    }
}

/// What became of each path.
fn patch(project: &Project, sources: &str) -> Vec<(String, String)> {
    let mut command = project.command(&format!("drift {sources} {STACK} --patch -o json"));
    let output = command.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Json = serde_json::from_slice(&output.stdout).unwrap();
    let pair =
        |it: &Json| (it["path"].as_str().unwrap().into(), it["says"].as_str().unwrap_or("patched").into());
    report["patches"].as_array().unwrap().iter().map(pair).collect()
}

#[test]
fn a_patch_leaves_secrets_shared_literals_and_uncommitted_files_alone() {
    let (project, sandbox) = applied(SHOP, "");
    sandbox
        .edit(&id(APP), &json!({"tags": {"word": "made-up-word-2", "team": "red", "own": "y", "new": "z"}}))
        .unwrap();
    sandbox.edit(&id(DATA), &json!({"properties": {"accessTier": "Cool"}})).unwrap();
    let git = |words: &str| {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false"])
            .args(words.split(' '));
        assert!(git.current_dir(project.path("")).output().unwrap().status.success());
    };
    git("init");
    let says = |all: &[(String, String)], path: &str| all.iter().find(|it| it.0 == path).unwrap().1.clone();
    let all = patch(&project, "main.bicep");
    assert!(says(&all, "tags.word").contains("secret"), "{all:?}");
    assert!(says(&all, "tags.team").contains("`main.bicep:5` gives other values"), "{all:?}");
    assert!(says(&all, "tags.own").contains("No one literal"), "{all:?}");
    assert!(says(&all, "tags.new").contains("does not declare"), "{all:?}");
    assert!(says(&all, "properties.accessTier").contains("not committed"), "{all:?}");
    assert_eq!(project.read("main.bicep"), SHOP);

    git("add main.bicep");
    git("commit -m first");
    assert_eq!(says(&patch(&project, "main.bicep"), "properties.accessTier"), "patched");
    assert_eq!(project.read("main.bicep"), SHOP.replace("'Hot'", "'Cool'"));
    assert!(says(&patch(&project, "main.bicep"), "properties.accessTier").contains("already"));
    let plan = project.ok(&format!("plan main.bicep {STACK}"));
    assert!(!plan.contains("accessTier") && plan.contains("tags.team"), "{plan}");
}

#[test]
fn a_password_that_replaced_a_placeholder_is_neither_shown_nor_patched() {
    let template = "resource t 'Contoso.Things/things@2024-01-01' = {\n  name: 't'\n  location: 'westeurope'\n  \
        tags: { 'db.password': 'unset' }\n  \
        properties: { password: 'later', env: [{ name: 'DB_PASSWORD', value: 'todo' }] }\n}\n";
    let (project, sandbox) = applied(template, "");
    let by_hand = json!({
        "tags": {"db.password": "made-up-word-1"},
        "properties": {"password": "made-up-word-2", "env": [{"name": "DB_PASSWORD", "value": "made-up-word-3"}]},
    });
    sandbox.edit(&format!("{GROUP}/providers/Contoso.Things/things/t").parse().unwrap(), &by_hand).unwrap();
    let report = project.json(&format!("drift main.bicep {STACK} --patch"));
    assert_eq!(found(&report), ["changed t"]);
    assert!(!report.to_string().contains("made-up-word"), "{report:#}");
    assert_eq!(project.read("main.bicep"), template);
}

#[test]
fn a_file_that_another_environment_uses_is_not_patched() {
    let project = Project::new();
    let config = "[stacks.s]\ntemplate = 'main.bicep'\n[env.dev]\nresource-group = 'rg'\n[env.prod]\nresource-group = 'other'\n";
    project.write("main.bicep", SHOP).write("tendon.toml", config).ok("apply --env dev --sandbox -y");
    let sandbox = Sandbox::open(project.path(".tendon/sandbox")).unwrap();
    sandbox.edit(&id(DATA), &json!({"properties": {"accessTier": "Cool"}})).unwrap();
    let report = project.json("drift --env dev --sandbox --patch");
    assert!(
        report["stacks"][0]["patches"][0]["says"].as_str().unwrap().starts_with("Another stack"),
        "{report:#}"
    );
    assert_eq!(project.read("main.bicep"), SHOP);
}

/// Six values that start alike, each from another kind of place, in files as people save them.
#[test]
fn after_a_patch_the_plan_is_empty() {
    let main = "param a VALUE_TYPE // VALUE\nparam b VALUE_TYPE = VALUE\nvar c = { list: [VALUE, VALUE] }\n\
        module m 'thing.bicep' = { name: 'm', params: { d: VALUE } }\n\
        resource t 'Contoso.Things/things@2024-01-01' = {\n  name: 't'\n  location: 'westeurope'\n  properties: {\n    a: a, b: b, c: c.list[1]\n    e:   VALUE /* é */\n  }\n}\n";
    let module = "param d VALUE_TYPE\nresource u 'Contoso.Things/things@2024-01-01' = { name: 'u', location: 'westeurope', properties: { d: d, f: VALUE } }\n";
    let texts = ["it's", "${x}", "a\\b\n", "語 \"q\"", "plain", "[x] y"];
    let mut seed: u64 = 17;
    let mut draw = |below: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % below
    };
    for case in 0..6 {
        let (kind, literal, old) =
            [("string", "'v'", json!("v")), ("int", "7", json!(7)), ("bool", "false", json!(false))]
                [case % 3]
                .clone();
        let saved = |text: &str| -> Vec<u8> {
            let text = text.replace("VALUE_TYPE", kind).replace("VALUE", literal);
            match case / 2 {
                0 => text.into(),
                1 => format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
                _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            }
        };
        let (project, is_json) = (Project::new(), case % 2 == 0);
        project.write("main.bicep", saved(main)).write("thing.bicep", saved(module));
        project.write("main.bicepparam", saved("using 'main.bicep'\nparam a = VALUE\n"));
        project.write("p.json", saved(&format!("{{\"a\": {{\"value\": {old}}}}} // note\n")));
        let sources = if is_json { "main.bicep -p p.json" } else { "main.bicepparam" };
        project.ok(&format!("apply {sources} {STACK} -y"));
        let read = || {
            ["main.bicep", "thing.bicep", "main.bicepparam", "p.json"]
                .map(|it| std::fs::read(project.path(it)).unwrap())
        };
        let (before, sandbox) = (read(), Sandbox::open(project.path(".tendon/sandbox")).unwrap());
        let places = [("t", "a"), ("t", "b"), ("t", "c"), ("t", "e"), ("u", "d"), ("u", "f")];
        let chosen: Vec<_> = places.into_iter().filter(|it| it.1 == "a" || draw(3) > 0).collect();
        let set = |(thing, name): (&str, &str), value: &Json| {
            let id = format!("{GROUP}/providers/Contoso.Things/things/{thing}").parse().unwrap();
            sandbox.edit(&id, &json!({"properties": {name: value}})).unwrap();
        };
        for place in &chosen {
            set(
                *place,
                &[json!(texts[draw(texts.len())]), json!(draw(1000) as i64 - 2000), json!(true)][case % 3],
            );
        }
        let patches = patch(&project, sources);
        assert!(
            patches.len() == chosen.len() && patches.iter().all(|it| it.1 == "patched"),
            "{case}: {patches:?}"
        );
        project.ok(&format!("plan {sources} {STACK} --exit-code"));
        project.writes();
        project.ok(&format!("apply {sources} {STACK} -y"));
        assert!(project.writes().is_empty());
        project.ok(&format!("drift {STACK} --exit-code"));

        // The way back gives the very bytes that were there.
        chosen.iter().for_each(|place| set(*place, &old));
        patch(&project, sources);
        assert_eq!(read(), before, "{case}");
    }
}
