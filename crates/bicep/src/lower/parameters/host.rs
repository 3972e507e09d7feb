//! What an expression in a parameters file can ask for: variables, imported functions and the environment.

use foldhash::HashMap;
use serde_json::json;
use tendon_arm::eval::{self, Arguments, Host, Meter};
use tendon_arm::{GROUPS, Json, Value, same_name};
use tendon_diagnostics::Diagnostic;

use crate::Environment;
use crate::lower::imports::Sections;

pub struct FileHost {
    /// Variables and parameters whose values are known.
    pub known: HashMap<String, Value>,
    imported: Sections,
    environment: Environment,
    /// The arguments of the functions being run, innermost last.
    frames: Vec<HashMap<String, Value>>,
    meter: Meter,
}

impl FileHost {
    pub fn new(imported: Sections, environment: Environment) -> Self {
        Self { known: HashMap::default(), imported, environment, frames: Vec::new(), meter: Meter::default() }
    }

    fn variable(&mut self, name: &str) -> eval::Result<Value> {
        if let Some(value) = self.known.get(name) {
            return Ok(value.clone());
        }
        let looped =
            || Some(json!({ "copy": [self.imported.loops.iter().find(|each| each["name"] == name)?] }));
        let holder = self.imported.variables.get(name).map(|value| json!({ name: value })).or_else(looped);
        let value = holder
            .map(|holder| eval::evaluate(&holder, self))
            .transpose()?
            .and_then(|holder| holder.member(name));
        let value = value.ok_or_else(|| Diagnostic::error(format!("`{name}` has no value")))?;
        self.known.insert(name.into(), value.clone());
        Ok(value)
    }

    fn run(&mut self, function: &Json, arguments: Arguments<'_>) -> eval::Result<Value> {
        let names =
            function["parameters"].as_array().into_iter().flatten().filter_map(|each| each["name"].as_str());
        let values = arguments.iter().cloned().chain(std::iter::repeat(Value::NULL));
        self.frames.push(names.map(str::to_owned).zip(values).collect());
        let result = eval::evaluate(&function["output"]["value"], self);
        self.frames.pop();
        result
    }

    fn environment_variable(&self, name: &str, default: Option<&Value>) -> eval::Result<Value> {
        // Secrets often come this way, and the mark keeps them out of error messages.
        let value = (self.environment)(name).map(|text| Value::from(&Json::String(text)).secret_if(true));
        value.or(default.cloned()).ok_or_else(|| {
            Diagnostic::error(format!("the environment variable `{name}` is not set"))
                .code("BCP427")
                .help("set it, or pass a default as the second argument")
        })
    }
}

/// `resourceId()` and its kin need no deployment if they are given the whole scope.
fn whole_id(function: &str, arguments: &[&str]) -> Option<String> {
    let is_name = |word: &str| !word.contains('/');
    let (scope, rest) = match (function, arguments) {
        ("tenantResourceId", rest) => (String::new(), rest),
        ("extensionResourceId", [scope, rest @ ..]) => (scope.trim_end_matches('/').to_owned(), rest),
        ("subscriptionResourceId", [id, ty, name]) if is_name(id) && same_name(ty, GROUPS) => {
            return Some(format!("/subscriptions/{id}/resourceGroups/{name}"));
        }
        ("subscriptionResourceId", [id, rest @ ..]) if is_name(id) => (format!("/subscriptions/{id}"), rest),
        ("managementGroupResourceId", [group, rest @ ..]) if is_name(group) => {
            (format!("/providers/Microsoft.Management/managementGroups/{group}"), rest)
        }
        ("resourceId", [id, group, rest @ ..]) if is_name(id) && is_name(group) => {
            (format!("/subscriptions/{id}/resourceGroups/{group}"), rest)
        }
        _ => return None,
    };
    let (ty, names) = rest.split_first()?;
    let (provider, types) = ty.trim_end_matches('/').split_once('/')?;
    let path: String = types.split('/').zip(names).map(|(ty, name)| format!("/{ty}/{name}")).collect();
    (types.split('/').count() == names.len()).then(|| format!("{scope}/providers/{provider}{path}"))
}

impl Host for FileHost {
    fn call(&mut self, arguments: Arguments<'_>) -> eval::Result<Value> {
        let function = arguments.name;
        match (function, arguments.first().and_then(Value::as_str)) {
            ("variables", Some(name)) => self.variable(name),
            _ if let Some(id) = arguments.strings().ok().and_then(|words| whole_id(function, &words)) => {
                Ok(Value::from(&Json::String(id)))
            }
            ("readEnvironmentVariable", Some(name)) => self.environment_variable(name, arguments.get(1)),
            ("parameters", Some(name))
                if let Some(value) = self.frames.last().and_then(|frame| frame.get(name)) =>
            {
                Ok(value.clone())
            }
            _ => match self.imported.functions.get(function).cloned() {
                Some(imported) => self.run(&imported, arguments),
                None => {
                    Err(Diagnostic::error(format!("`{function}()` has no value before a deployment starts")))
                }
            },
        }
    }

    fn meter(&mut self) -> &mut Meter {
        &mut self.meter
    }
}
