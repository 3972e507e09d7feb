//! `tendon generate-params`.

use serde_json::{Value as Json, json};

use crate::project::Project;

const TEMPLATE: &str = r"type size = { cores: int, tier: 'basic' | 'fast', note: string?, next: size? }
param name string
@allowed([5, 10])
param count int
param size_ size
@minValue(3)
param zones int
param list ('a' | 'b')[]
param note string?
param location string = resourceGroup().location
param tags object = { 'cost centre': '[it\'s \${x}]' }
";

fn parameters(project: &Project, name: &str) -> Json {
    serde_json::from_str::<Json>(&project.read(name)).unwrap()["parameters"].take()
}

#[test]
fn both_formats_hold_values_that_fit_the_template() {
    let project = Project::new();
    project.write("app/main.bicep", TEMPLATE).ok("generate-params app/main.bicep");
    let mut expected = json!({
        "name": { "value": "" }, "count": { "value": 5 }, "size_": { "value": { "cores": 0, "tier": "basic" } },
        "zones": { "value": 3 }, "list": { "value": [] },
    });
    assert_eq!(parameters(&project, "app/main.parameters.json"), expected);

    project.ok("generate-params app/main.bicep --output-format bicepparam --include-params All --outdir env");
    assert!(
        project.read("env/main.bicepparam").starts_with("using '../app/main.bicep'\n\nparam name = ''\n")
    );
    project.ok("format --check env");
    project.ok("build-params env/main.bicepparam");
    assert!(project.read("env/main.bicepparam").contains("\n// param location = "));
    expected["note"] = json!({ "value": null });
    expected["tags"] = json!({ "value": { "cost centre": "[it's ${x}]" } });
    assert_eq!(parameters(&project, "env/main.json"), expected);
}

#[test]
fn values_that_were_filled_in_stay() {
    let project = Project::new();
    let secret = json!({ "reference": { "keyVault": { "id": "/v" }, "secretName": "s" } });
    let given = json!({ "A": secret, "b": { "value": 7 }, "gone": { "value": 1 } });
    project.write("main.bicep", "param a string\nparam b int = 1\nparam c bool");
    project.write(
        "main.parameters.json",
        format!("\u{feff}{}", json!({ "contentVersion": "2.0.0.0", "parameters": given })),
    );
    assert!(project.run("generate-params main.bicep").err.contains("Removed `gone`"));
    let expected = json!({ "A": secret, "b": { "value": 7 }, "c": { "value": false } });
    assert_eq!(parameters(&project, "main.parameters.json"), expected);
    assert!(project.read("main.parameters.json").contains("2.0.0.0"));

    let own = "using 'main.bicep'\r\n// mine\r\nparam a = readEnvironmentVariable('A')\r\n";
    project.write("main.bicepparam", own).ok("generate-params main.bicep --output-format bicepparam");
    assert_eq!(project.read("main.bicepparam"), format!("{own}\r\nparam c = false\r\n"));
}

#[test]
fn a_file_that_it_cannot_read_is_not_overwritten() {
    let project = Project::new();
    project.write("main.bicep", "param a string");
    for (name, format, text) in [
        ("main.parameters.json", "json", r#"{"parameters": {"a": {"value": "typed by hand"}"#),
        ("main.parameters.json", "json", r#"{"resources": [], "parameters": {}}"#),
        ("main.bicepparam", "bicepparam", "using 'main.bicep'\nparam a = 'typed by hand"),
        ("main.bicepparam", "bicepparam", "using 'other.bicep'\nparam z = 1"),
    ] {
        project.write(name, text).fails(
            &format!("generate-params main.bicep --output-format {format}"),
            1,
            "left as it is",
        );
        assert_eq!(project.read(name), text);
    }
    project.fails(
        "generate-params main.bicep --output-format bicepparam --outfile main.bicep",
        1,
        "refusing",
    );
}
