//! Several stacks and environments in one `tendon.toml`.

use serde_json::{Value as Json, json};

use crate::project::{Project, identity, identity_id};

const IDENTITIES: &str = "Microsoft.ManagedIdentity/userAssignedIdentities";
const TWO: &str =
    "sandbox = true\n[stacks.base]\ntemplate = 'base.bicep'\n[stacks.app]\ntemplate = 'app.bicep'\n";
const INPUT: &str = "inputs = { owner = 'base.principal' }\n";
const GIVES: &str = "output principal string = a.properties.principalId\n";
const DRIVERS: [(&str, &str); 4] =
    [("direct", "direct"), ("stack", "direct"), ("direct", "stack"), ("stack", "stack")];

fn takes() -> String {
    "param owner string\n".to_owned() + &identity("b", "owner: owner")
}

/// `app` tags its identity with the principal of that in `base`.
fn linked() -> Project {
    let project = Project::new();
    project.write("tendon.toml", format!("{TWO}{INPUT}"));
    project.write("base.bicep", identity("a", "") + GIVES).write("app.bicep", takes());
    project
}

fn with_drivers(project: &Project, (base, app): (&str, &str)) {
    let file =
        project.read("tendon.toml").replace("'base.bicep'", &format!("'base.bicep'\ndriver = '{base}'"));
    project.write("tendon.toml", file.replace("'app.bicep'", &format!("'app.bicep'\ndriver = '{app}'")));
}

fn live(project: &Project, name: &str) -> Json {
    project.json(&format!("sandbox list {}", identity_id(name)))[0]["body"].take()
}

/// `stack action name` of each change.
fn changes(plan: &Json) -> Vec<String> {
    let is_of_resource =
        |it: &&Json| it["action"] != "none" && it["type"] != "Microsoft.Resources/deploymentStacks";
    let mut all = Vec::new();
    for share in plan["stacks"].as_array().unwrap() {
        for change in share["changes"].as_array().unwrap().iter().filter(is_of_resource) {
            let name = change["id"].as_str().unwrap_or("?").rsplit('/').next().unwrap();
            all.push(format!(
                "{} {} {name}",
                share["stack"]["name"].as_str().unwrap(),
                change["action"].as_str().unwrap()
            ));
        }
    }
    all
}

fn owned(project: &Project, stack: &str) -> Vec<String> {
    let shown = project.json(&format!("stack show --stack {stack}"));
    let name = |it: &Json| it["id"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    shown["resources"].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn a_first_plan_shows_every_stack_and_one_apply_passes_the_outputs_on() {
    for drivers in DRIVERS {
        let project = linked();
        with_drivers(&project, drivers);
        let plan = project.json("plan");
        assert_eq!(
            (&plan["format"], changes(&plan)),
            (&json!(1), ["base create id-a", "app create id-b"].map(String::from).to_vec())
        );
        assert_eq!(project.writes(), [""; 0]);
        project.ok("apply --yes");
        assert_eq!(
            live(&project, "b")["tags"]["owner"],
            live(&project, "a")["properties"]["principalId"],
            "{drivers:?}"
        );
        for selected in ["", " --stack app", " --stack base"] {
            project.ok(&format!("plan --exit-code{selected}"));
        }
        assert_eq!(changes(&project.json("plan --destroy")).len(), 2, "{drivers:?}");
        project.ok("destroy --yes");
        assert_eq!(project.live(IDENTITIES), [""; 0], "{drivers:?}");
    }
}

#[test]
fn a_resource_moves_between_stacks_and_is_never_deleted() {
    for drivers in DRIVERS {
        let project = linked();
        with_drivers(&project, drivers);
        project.write("base.bicep", identity("a", "") + &identity("m", "") + GIVES);
        project.ok("apply --yes");
        let principal = live(&project, "m")["properties"]["principalId"].clone();
        for (from, to) in [("base", "app"), ("app", "base")] {
            let with = |stack| if stack == to { identity("m", "") } else { String::new() };
            project
                .write("base.bicep", identity("a", "") + &with("base") + GIVES)
                .write("app.bicep", takes() + &with("app"));
            let mut planned = changes(&project.json("plan"));
            planned.sort_by_key(|it| it.starts_with(to));
            assert_eq!(planned, [format!("{from} detach id-m"), format!("{to} adopt id-m")], "{drivers:?}");
            project.writes();
            project.ok("apply --yes");
            assert!(drivers != DRIVERS[0] || project.writes().is_empty());
            assert_eq!(live(&project, "m")["properties"]["principalId"], principal, "{drivers:?}");
            assert!(
                owned(&project, to).contains(&"id-m".into())
                    && !owned(&project, from).contains(&"id-m".into())
            );
            project.ok("plan --exit-code");
        }
    }
}

#[test]
fn a_resource_that_someone_has_deleted_moves_and_is_made_again() {
    for drivers in DRIVERS {
        let project = linked();
        with_drivers(&project, drivers);
        project.write("base.bicep", identity("a", "") + &identity("m", "") + GIVES).ok("apply --yes");
        project.ok(&format!("sandbox delete {}", identity_id("m")));
        project
            .write("base.bicep", identity("a", "") + GIVES)
            .write("app.bicep", takes() + &identity("m", ""));
        project.ok("apply --yes");
        assert_eq!([owned(&project, "base"), owned(&project, "app")], [&["id-a"][..], &["id-b", "id-m"]]);
        assert_eq!(project.live(IDENTITIES).len(), 3, "{drivers:?}");
        project.ok("plan --exit-code");
    }
}

#[test]
fn a_stack_that_is_applied_alone_keeps_what_has_moved_to_another() {
    let project = linked();
    project.write("base.bicep", identity("a", "") + &identity("m", "") + GIVES);
    project.ok("apply --yes");
    project.write("base.bicep", identity("a", "") + GIVES).write("app.bicep", takes() + &identity("m", ""));
    project.writes();
    let run = project.run("apply --stack base --yes");
    assert!(run.code == 0 && run.err.contains("kept-for-other-stack"), "{run:?}");
    project.ok("apply --yes");
    assert_eq!((project.writes().len(), owned(&project, "app")), (0, vec!["id-b".into(), "id-m".into()]));
}

#[test]
fn a_destroy_is_refused_what_a_stack_that_stays_has_come_to_declare() {
    for drivers in [DRIVERS[0], DRIVERS[3]] {
        let project = Project::new();
        project.write("tendon.toml", TWO);
        with_drivers(&project, drivers);
        project
            .write("base.bicep", identity("a", "") + &identity("m", ""))
            .write("app.bicep", identity("b", ""));
        project.ok("apply --yes");
        project
            .write("base.bicep", identity("a", ""))
            .write("app.bicep", identity("b", "") + &identity("m", ""));
        project.writes();
        project.fails("plan --destroy --stack base", 1, "needed-by-other-stack");
        project.fails("destroy --stack base --yes", 1, "the template of stack `app` declares it");
        let template = project.read("app.bicep");
        project.write("app.bicep", template.clone() + "var broken =");
        project.fails("destroy --stack base --yes", 1, "other-template-unread");
        let file = project.write("app.bicep", template).read("tendon.toml");
        project.write("tendon.toml", "sandbox = true\n[stacks.app]\ntemplate = 'app.bicep'");
        project.fails("destroy --stack base --yes", 1, "needed-by-other-stack");
        assert_eq!(project.writes(), [""; 0]);
        project.write("tendon.toml", file).ok("apply --yes");
        project.ok("plan --destroy --stack base --out plan.json");
        project.ok("apply plan.json --yes");
        assert_eq!(project.live(IDENTITIES), [identity_id("b"), identity_id("m")], "{drivers:?}");
    }
}

#[test]
fn the_advice_for_a_stack_that_has_left_reaches_no_other() {
    let project = Project::new();
    let file = |stack: &str, group: &str| {
        format!(
            "sandbox = true\n[env.dev]\n[stacks.{stack}]\ntemplate = 'app.bicep'\nresource-group = '{group}'"
        )
    };
    project.write("app.bicep", identity("a", "")).write("tendon.toml", file("app", "old"));
    project.ok("apply --env dev --yes");
    let run = project.write("tendon.toml", file("app", "new")).run("plan --env dev");
    assert!(run.err.contains("stack-left-project") && !run.err.contains("tendon destroy"), "{run:?}");
    let run = project.write("tendon.toml", file("web", "new")).run("apply --env dev --yes");
    let advice = run.err.split('`').find_map(|it| it.strip_prefix("tendon destroy ")).unwrap();
    project.ok(&format!("destroy {advice} --yes"));
    let live = project.live(IDENTITIES);
    assert!(live.len() == 1 && live[0].contains("/resourceGroups/new/"), "{live:?}");
}

#[test]
fn a_rename_across_stacks_is_swapped() {
    let grant = |name: &str| {
        format!(
            "resource grant 'Microsoft.Authorization/roleAssignments@2022-04-01' = {{\nname: guid('{name}')\nproperties: {{\n\
             principalId: '11111111-1111-1111-1111-111111111111'\nprincipalType: 'ServicePrincipal'\n\
             roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', 'acdd72a7-3385-48ef-bd42-f606fba81ae7')\n}}\n}}\n"
        )
    };
    for drivers in DRIVERS {
        let project = linked();
        with_drivers(&project, drivers);
        project.write("base.bicep", identity("a", "") + GIVES + &grant("old"));
        project.ok("apply --yes");
        let old = project.live("Microsoft.Authorization/roleAssignments");
        project.write("base.bicep", identity("a", "") + GIVES).write("app.bicep", takes() + &grant("new"));
        project.ok("apply --yes");
        let new = project.live("Microsoft.Authorization/roleAssignments");
        assert!(new.len() == old.len() && new != old, "{drivers:?}");
        assert_eq!((owned(&project, "base").len(), owned(&project, "app").len()), (1, 2));
        project.ok("plan --exit-code");
    }
}

#[test]
fn what_another_stack_refers_to_is_not_destroyed() {
    let project = linked();
    project.ok("apply --yes");
    project.writes();
    project.fails("destroy --stack base --yes", 1, "needed-by-other-stack");
    project.fails("destroy --target id-a --yes", 1, "needed-by-other-stack");
    project.ok("plan --destroy --target id-a --target id-b");
    assert_eq!(project.writes(), [""; 0]);
    project.ok("destroy --stack app --yes");
    project.ok("destroy --yes");
    assert_eq!(project.live(IDENTITIES), [""; 0]);
}

#[test]
fn a_stack_that_leaves_the_file_is_pointed_out_and_stays() {
    let project = linked();
    project.ok("apply --yes");
    project.write("tendon.toml", "sandbox = true\n[stacks.base]\ntemplate = 'base.bicep'");
    let run = project.run("apply --yes");
    assert!(
        run.code == 0 && run.err.contains("stack `app`") && run.err.contains("stack-left-project"),
        "{run:?}"
    );
    assert_eq!(project.live(IDENTITIES).len(), 2);
    project.ok("destroy --stack app --yes");
    assert_eq!((project.live(IDENTITIES).len(), project.run("plan").err), (1, String::new()));
}

#[test]
fn a_secure_output_reaches_its_stack_and_nothing_else() {
    for drivers in DRIVERS {
        let project = Project::new();
        project.write("tendon.toml", format!("{TWO}inputs = {{ login = 'base.login' }}"));
        with_drivers(&project, drivers);
        let gives = "@secure()\nparam password string\n@secure()\noutput login string = 'boss/${password}'\n";
        project.write("base.bicep", identity("a", "") + gives);
        project.write(
            "app.bicep",
            "param login string\noutput copy string = login\n".to_owned() + &identity("b", "login: login"),
        );
        if drivers.1 == "stack" {
            // Azure would show the value of a plain parameter.
            project.fails("plan -p password=hunter2-first", 1, "takes a secret, and is not secure");
            project.write("app.bicep", "@secure()\n".to_owned() + &project.read("app.bicep"));
        }
        let mut shown = String::new();
        for line in
            ["plan --full --out plan.json", "apply plan.json --yes -o json", "plan --exit-code -o html"]
        {
            let run = project.run(&format!("{line} -p password=hunter2-first"));
            assert_eq!(run.code, 0, "{drivers:?} {line} {run:?}");
            shown += &(run.out + &run.err);
        }
        assert_eq!(live(&project, "b")["tags"]["login"], "boss/hunter2-first");
        project.fails("plan --stack app", 1, "select it too, with `--stack base`");
        shown +=
            &(project.read("plan.json") + &project.ok("stack show") + &project.ok("stack history --full"));
        for entry in walkdir::WalkDir::new(project.path(".tendon/sandbox/stacks")) {
            shown += &std::fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        }
        assert!(!shown.contains("hunter2"), "{drivers:?}\n{shown}");
    }
}

#[test]
fn a_saved_plan_brings_its_environment_and_goes_stale_with_any_stack() {
    let project = linked();
    project
        .write("tendon.toml", format!("resource-group = 'rg-{{env}}'\n{TWO}{INPUT}[env.dev]\n[env.prod]\n"));
    project.ok("plan --env dev --out first.json");
    project.fails("apply first.json --env prod --yes", 1, "made with `--env dev`");
    project.fails("apply first.json --stack app --yes", 1, "made with `--stack base --stack app`");
    project.write("app.bicep", "broken");
    project.ok("apply first.json --yes");
    assert!(project.live(IDENTITIES).iter().all(|id| id.contains("/rg-dev/")));
    project.fails("apply first.json --yes", 1, "state has changed");

    project.write("app.bicep", takes() + &identity("c", ""));
    project.ok("plan --env dev --stack app --out second.json");
    project.ok("apply second.json --yes");
    assert_eq!(project.live(IDENTITIES).len(), 3);
    project.ok("plan --env dev --destroy --out last.json");
    project.ok("apply last.json --yes");
    assert_eq!(project.live(IDENTITIES), [""; 0]);
}

#[test]
fn mistakes_are_refused_with_their_line_before_any_write() {
    let envs = "[env.dev]\n[env.prod]\n";
    for (file, line, code, expected) in [
        (
            TWO.replace("'base.bicep'", "'base.bicep'\nafter = ['app']") + INPUT,
            "apply",
            1,
            ["form a cycle", "tendon.toml:4"],
        ),
        (
            format!("{TWO}inputs = {{ owner = 'base.principle' }}"),
            "apply",
            1,
            ["no output `principle`", "tendon.toml:6"],
        ),
        (
            format!("{TWO}inputs = {{ owner = 'bass.principal' }}"),
            "apply",
            1,
            ["no stack `bass`", "tendon.toml:6"],
        ),
        (format!("{TWO}inputs = {{ owner = 'principal' }}"), "apply", 1, ["`STACK.OUTPUT`", "tendon.toml:6"]),
        (
            format!("{TWO}{INPUT}[stacks.twin]\ntemplate = 'base.bicep'"),
            "apply",
            1,
            ["both declare", "base.bicep:1"],
        ),
        (format!("{TWO}{INPUT}{envs}"), "apply --env dev", 1, ["`dev` and `prod` are both", "tendon.toml:8"]),
        (
            format!("{TWO}{INPUT}{envs}"),
            "destroy --env dev",
            1,
            ["`dev` and `prod` are both", "tendon.toml:8"],
        ),
        (format!("{TWO}{INPUT}resource-group = 'a-{{region}}'"), "apply", 1, ["`{region}`", "tendon.toml:7"]),
        (
            format!("{TWO}{INPUT}parameters = ['none.json']"),
            "apply",
            1,
            ["no file `none.json`", "tendon.toml:7"],
        ),
        (format!("{TWO}{INPUT}{envs}"), "apply", 2, ["no environment is named", "dev, prod"]),
        (format!("{TWO}{INPUT}{envs}"), "apply --env test", 2, ["no environment `test`", "dev, prod"]),
        (format!("{TWO}{INPUT}"), "apply --stack ap", 2, ["no stack `ap`", "`app`"]),
        (format!("{TWO}{INPUT}"), "apply -p ower=x", 1, ["no selected stack has", "`ower`"]),
        (format!("{TWO}{INPUT}"), "apply --stack app", 1, ["has not been applied", "tendon.toml:6"]),
    ] {
        let project = linked();
        let run = project.write("tendon.toml", &file).fails(&format!("{line} --yes"), code, expected[0]);
        assert!(run.err.contains(expected[1]), "{file}\n{}", run.err);
        assert_eq!(project.write("tendon.toml", "").writes(), [""; 0], "{file}");
    }
}

#[test]
fn a_parameters_file_may_leave_out_what_an_input_gives() {
    let project = linked();
    project.write("app.bicep", takes() + "param size int\noutput size int = size\n");
    project.write("app.bicepparam", "using 'app.bicep'\nparam size = 2\n");
    for source in ["template = 'app.bicep'\nparameters = ['app.bicepparam']", "template = 'app.bicepparam'"] {
        project.write("tendon.toml", TWO.replace("template = 'app.bicep'", source) + "\n" + INPUT);
        project.ok("apply --yes");
        assert_eq!(project.ok("stack outputs app.size"), "2\n");
        project.ok("apply --yes -p size=3 app.owner=me");
        assert_eq!(
            (project.ok("stack outputs app.size"), &live(&project, "b")["tags"]["owner"]),
            ("3\n".into(), &json!("me"))
        );
    }
}

#[test]
fn each_stack_has_its_own_guards() {
    let project = linked();
    let file = TWO.replace("sandbox = true", "sandbox = true\nretain = ['id-r']");
    project.write("tendon.toml", format!("{file}{INPUT}protect = ['id-p']\ngates = ['access']"));
    project.write("base.bicep", identity("a", "") + &identity("p", "") + &identity("r", "") + GIVES);
    project.ok("apply --yes");
    project.write("base.bicep", identity("a", "") + GIVES);
    assert_eq!(changes(&project.json("plan")), ["base delete id-p", "base detach id-r"]);
}

#[test]
fn a_plan_from_other_sources_says_so_at_its_top() {
    let project = Project::new();
    project.write("main.bicep", "param size int\n".to_owned() + &identity("a", "size: '${size}'"));
    for name in ["dev", "prod"] {
        project.write(&format!("{name}.bicepparam"), "using 'main.bicep'\nparam size = 1\n");
    }
    let top = |line: &str| {
        project
            .ok(&format!("{line} --stack app --sandbox"))
            .split("\n\n")
            .nth(1)
            .unwrap()
            .replace("\n  ", " ")
    };
    assert!(top("apply dev.bicepparam --yes").starts_with("No state was found"));
    assert!(top("plan -f main.bicep -p dev.bicepparam").starts_with("No changes"));
    assert!(top("plan -p prod.bicepparam").contains("were `dev.bicepparam` and are `prod.bicepparam`"));
    assert!(top("plan dev.bicepparam --state elsewhere").contains("1 of its resources exist already"));

    project.ok("apply dev.bicepparam --stack app --sandbox --driver stack --yes");
    let run = project.run("plan dev.bicepparam --stack app --sandbox --state elsewhere --driver direct");
    assert!(run.out.contains("A deployment stack of the same name"), "{run:?}");
}

#[test]
fn a_target_takes_what_it_depends_on_and_prunes_nothing_else() {
    let project = linked();
    project.write("base.bicep", identity("a", "") + &identity("old", "") + GIVES);
    assert_eq!(changes(&project.json("plan --target id-b")), ["base create id-a", "app create id-b"]);
    project.ok("apply --yes");
    project.write("base.bicep", identity("a", "") + &identity("new", "") + &identity("other", "") + GIVES);
    project.fails("plan --target id-typo", 1, "nothing-to-target");
    project.ok("apply --target id-new --yes");
    assert_eq!(changes(&project.json("plan")), ["base create id-other", "base delete id-old"]);
    project.ok("destroy --target id-old --yes");
    assert_eq!(changes(&project.json("plan")), ["base create id-other"]);
}

#[test]
fn a_stack_remembers_its_location() {
    let project = Project::new();
    project
        .write("main.bicep", "targetScope = 'subscription'\noutput place string = deployment().location\n");
    project.ok("apply main.bicep --stack app -l japaneast --sandbox --yes");
    assert!(project.ok("plan main.bicep --stack app --sandbox -o json").contains("japaneast"));
}

#[test]
fn the_variables_of_azd_are_filled_in() {
    let project = Project::new();
    let names = ["name string", "count int", "tier string = 'basic'", "label string"];
    project.write(
        "main.bicep",
        names.map(|it| format!("param {it}\n")).concat() + "output all array = [name, count, tier, label]",
    );
    let values = json!({"name": {"value": "${APP_NAME}"}, "count": {"value": "${COUNT=2}"}, "tier": {"value": "${TIER}"},
        "label": {"value": "a-${APP_NAME}"}});
    project.write("main.parameters.json", json!({"parameters": values}).to_string());
    let line = "plan main.bicep -p main.parameters.json --stack app --sandbox -o json";
    let output = project.command(line).env("APP_NAME", "sh\"op").output().unwrap();
    let plan: Json = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(plan["outputs"]["all"]["value"], json!(["sh\"op", 2, "basic", "a-sh\"op"]));
    project.fails(line, 1, "`APP_NAME`, which is not set");

    project.write("main.parameters.json", json!({"name": {"value": "echo ${HOME}"}}).to_string());
    assert!(project.ok(&format!("{line} -p count=1 label=x")).contains("echo ${HOME}"));
}

#[test]
fn compiler_warnings_are_one_line() {
    let project = Project::new();
    project.write("main.bicep", "param maybe string?\noutput a string = maybe\noutput b string = maybe\n");
    let run = project.run("plan main.bicep --stack app --sandbox -p maybe=x");
    assert!(
        run.err.trim().lines().count() == 1 && run.err.contains("2 warnings: see `tendon check main.bicep`"),
        "{run:?}"
    );
}

#[test]
fn the_history_tells_who_changed_what_and_by_which_consent() {
    let project = Project::new();
    let data = "resource data 'Microsoft.Storage/storageAccounts@2023-05-01' = {\n\
        name: 'data'\nlocation: 'westeurope'\nkind: 'StorageV2'\nsku: { name: 'Standard_LRS' }\n}\n";
    project.write("main.bicep", data).write("tendon.toml", "sandbox = true\nstack = 'app'");
    project.ok("apply main.bicep --yes");
    project.write("main.bicep", identity("a", ""));
    let variables = [("ACTOR", "reviewer"), ("SHA", "abc123"), ("REPOSITORY", "org/infra"), ("RUN_ID", "7")];
    let mut command = project.command("apply main.bicep --yes --delete-data data");
    assert!(
        command
            .envs(variables.map(|(name, value)| (format!("GITHUB_{name}"), value)))
            .output()
            .unwrap()
            .status
            .success()
    );

    let last = &project.json("stack history")[0];
    assert_eq!(
        [&last["who"], &last["commit"], &last["pipeline"]],
        ["reviewer", "abc123", "https://github.com/org/infra/actions/runs/7"]
    );
    assert_eq!(last["consents"][0]["flag"], "--delete-data");
    assert_eq!(last["changes"][0], json!({"action": "create", "id": identity_id("a")}));
    assert_eq!(
        (&last["changes"][1]["action"], &last["changes"][1]["id"]),
        (&json!("delete"), &last["consents"][0]["ids"][0])
    );
    let text = project.ok("stack history");
    assert!(
        text.contains("reviewer") && text.contains("1 create, 1 delete") && text.contains("--delete-data"),
        "{text}"
    );
}

#[test]
fn markdown_of_many_stacks_fits_and_keeps_the_deletes() {
    let project = Project::new();
    let stacks = |number: usize| format!("[stacks.s{number}]\n");
    project.write(
        "tendon.toml",
        "sandbox = true\ntemplate = '{stack}.bicep'\n".to_owned() + &(0..12).map(stacks).collect::<String>(),
    );
    let write = |letter: &str| {
        (0..12).for_each(|it| {
            _ = project.write(&format!("s{it}.bicep"), identity(&format!("{letter}{it}"), ""))
        });
    };
    write("a");
    project.ok("apply --stack s11 --yes");
    write("b");
    for size in [1000, 3000, 6000] {
        let page = project.ok(&format!("plan -o markdown --max-size {size}"));
        assert!(
            page.len() <= size && page.contains("id-a11") && page.contains("12 to create, 1 to delete"),
            "{page}"
        );
    }
}

#[test]
fn a_targeted_destroy_leaves_no_output_of_what_is_gone_and_nothing_half_done() {
    let project = linked();
    let user = "resource user 'Microsoft.Example/things@2024-01-01' = {\nname: 'user'\nproperties: { uses: a.id }\n}\n";
    project.write("base.bicep", identity("a", "") + user + GIVES);
    project.ok("apply --stack base --yes");
    project.writes();
    project.fails("destroy --stack base --target id-a --yes", 1, "target-in-use");
    assert_eq!(project.writes(), [""; 0]);
    project.ok("destroy --stack base --target id-a --target user --yes");
    project.fails("plan --stack app", 1, "select it too, with `--stack base`");
}
