//! Puts the sections of a template together.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Map, json};
use tendon_arm::Json;
use tendon_arm::json::child_pointer;

use super::expression::named;
use super::identity::is_runtime_call;
use super::imports::{EXPORTED_VARIABLES, OWN_NAMESPACE, Sections};
use super::schema::Schemas;
use super::{Binding, Lowered, Lowerer, version};
use crate::Reference;
use crate::emit::{self, Value};
use crate::report::Report;
use crate::syntax::{DeclId, DeclKind, Declaration, Expr, Func, NodeId};
use crate::unit::{Embedded, Syntax, Unit};

const MAX_MODULE_DEPTH: usize = 50;
const MAX_MODULE_BYTES: usize = 64 << 20;

fn asks_azure(value: &Value) -> bool {
    let mut found = false;
    value.for_each_expr(0, &mut |expr, _| found |= expr.is_some_and(|expr| expr.any(&mut is_runtime_call)));
    found
}

#[derive(Default)]
struct Parts {
    metadata: Map<String, Json>,
    exported_variables: Vec<Json>,
    parameters: Map<String, Json>,
    /// The types, variables and functions, which are what can be imported.
    shared: Sections,
    extensions: Map<String, Json>,
    resources: Map<String, Json>,
    outputs: Map<String, Json>,
    modules: Vec<Embedded>,
    places: Vec<(DeclId, String)>,
    /// Each `dependsOn` entry that the author wrote, as who lists whom.
    authored: Vec<(DeclId, DeclId)>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn template(mut self, report: &mut Report) -> Lowered<Unit> {
        let mut parts = Parts::default();
        let mut variables = self.variables(&mut parts.shared)?;
        parts.extensions = self.extension_imports()?;
        let imported = self.imports.sections();
        let drafts = self.type_drafts(&imported.definitions)?;
        let schemas = Schemas::new(&drafts, self.model.types);
        for declaration in &self.program.declarations {
            self.declaration(declaration, &schemas, variables.remove(&declaration.id), &mut parts)?;
        }
        parts.shared.append(imported);
        self.resources(&mut parts)?;
        let (modules, places) = (std::mem::take(&mut parts.modules), std::mem::take(&mut parts.places));
        let authored = std::mem::take(&mut parts.authored);
        let mut json = self.assemble(parts);
        self.shake(&mut json, &authored, report);
        let syntax = Syntax {
            program: Arc::clone(self.context.program),
            places,
            origins: self.imports.into_origins(),
        };
        let mut unit = Unit::new(json, self.model.file, self.context.path, modules, Some(syntax));
        if !self.context.options.only_checks {
            unit.json["metadata"]["_generator"]["templateHash"] = unit.hash().to_string().into();
        }
        Ok(unit)
    }

    /// Gives loaded files their variables, and lowers the declared ones. Those that read a resource are
    /// set aside to be written out where they are used; the rest are returned.
    fn variables(&mut self, sections: &mut Sections) -> Lowered<HashMap<DeclId, Value>> {
        for (number, node) in self.loads_needing_variables().into_iter().enumerate() {
            self.load_variables.insert(node, number);
            sections
                .variables
                .insert(format!("$fxv#{number}"), Value::from(&self.model.loaded[&node]).into_json());
        }
        let mut kept = HashMap::default();
        for declaration in self.model.bindings.order().iter().map(|&id| &self.program[id]) {
            let DeclKind::Var { value: written, .. } = &declaration.kind else { continue };
            let value = self.value_or_loop(written, Some(&declaration.name.text))?;
            if self.analysis.asks_azure(declaration.id) {
                self.inlined.insert(declaration.id, value);
            } else {
                debug_assert!(!asks_azure(&value), "the checker overlooked a read in a variable");
                kept.insert(declaration.id, value);
            }
        }
        Ok(kept)
    }

    /// In source order. A text that is the whole value of a variable needs no second variable.
    fn loads_needing_variables(&self) -> Vec<NodeId> {
        let mut calls = Vec::new();
        for declaration in self.program.declarations.iter().filter(|_| !self.model.loaded.is_empty()) {
            let whole_value = match &declaration.kind {
                DeclKind::Var { value, .. } => Some(value.id),
                DeclKind::Func(_) | DeclKind::Metadata(_) => continue,
                _ => None,
            };
            let mut look = |expr: &Expr| {
                let is_text = matches!(
                    self.model.built_in_call(expr),
                    Some(("loadTextContent" | "loadFileAsBase64", _))
                );
                if self.model.loaded.contains_key(&expr.id) && !(is_text && whole_value == Some(expr.id)) {
                    calls.push((expr.span.start, expr.id));
                }
            };
            declaration.expressions().for_each(|value| value.walk(&mut look));
        }
        calls.sort_unstable();
        calls.into_iter().map(|(_, node)| node).collect()
    }

    fn declaration(
        &mut self,
        declaration: &'a Declaration,
        schemas: &Schemas<'_>,
        variable: Option<Value>,
        parts: &mut Parts,
    ) -> Lowered<()> {
        let (name, decorators) = (declaration.name.text.as_str(), &declaration.decorators);
        let (pointer, section, json) = match (&declaration.kind, variable) {
            (DeclKind::Metadata(value), _) => {
                ("/metadata", &mut parts.metadata, self.decorator_value(value)?.into_json())
            }
            (DeclKind::Type(ty), _) => {
                ("/definitions", &mut parts.shared.definitions, self.schema(schemas, ty, decorators)?)
            }
            (DeclKind::Param { ty, default }, _) => {
                let mut parameter = self.schema(schemas, ty, decorators)?;
                if let Some([values]) = declaration.decorator("allowed") {
                    parameter["allowedValues"] = self.decorator_value(values)?.into_json();
                }
                if let Some(default) = default {
                    let value = self.value(default)?.into_json();
                    parameter
                        .as_object_mut()
                        .map(|keys| keys.shift_insert(keys.len().min(1), "defaultValue".into(), value));
                }
                ("/parameters", &mut parts.parameters, parameter)
            }
            (DeclKind::Output { ty, value }, _) => {
                let mut output = self.schema(schemas, ty, decorators)?;
                match self.value_or_loop(value, None)? {
                    Value::Loop(each) => output["copy"] = each.into_json(None),
                    value => output["value"] = value.into_json(),
                }
                ("/outputs", &mut parts.outputs, output)
            }
            (DeclKind::Func(func), _) => {
                let function = self.function(declaration, func, schemas)?;
                parts.shared.functions.insert(format!("{OWN_NAMESPACE}.{name}"), function);
                parts.places.push((declaration.id, format!("/functions/0/members/{name}")));
                return Ok(());
            }
            (_, Some(value)) => return self.variable(declaration, value, schemas, parts),
            _ => return Ok(()),
        };
        section.insert(name.to_owned(), json);
        parts.places.push((declaration.id, child_pointer(pointer, name)));
        Ok(())
    }

    fn variable(
        &mut self,
        declaration: &'a Declaration,
        value: Value,
        schemas: &Schemas<'_>,
        parts: &mut Parts,
    ) -> Lowered<()> {
        let name = declaration.name.text.as_str();
        if declaration.decorator("export").is_some() {
            let mut export = json!({ "name": name });
            if let Some([description]) = declaration.decorator("description") {
                export["description"] = self.description(description)?.into_json();
            }
            if let Some(ty) = declaration.types().next() {
                export["type"] = self.schema(schemas, ty, &[])?;
            }
            parts.exported_variables.push(export);
        }
        if let Value::Loop(each) = value {
            parts.places.push((declaration.id, format!("/variables/copy/{}", parts.shared.loops.len())));
            parts.shared.loops.push(each.into_json(Some(name.to_owned())));
        } else {
            parts.places.push((declaration.id, child_pointer("/variables", name)));
            parts.shared.variables.insert(name.to_owned(), value.into_json());
        }
        Ok(())
    }

    fn function(
        &mut self,
        declaration: &'a Declaration,
        func: &'a Func,
        schemas: &Schemas<'_>,
    ) -> Lowered<Json> {
        let mut parameters = Vec::new();
        for (local, ty) in &func.params {
            let mut parameter = self.schema(schemas, ty, &[])?;
            parameter["name"] = local.name.text.as_str().into();
            parameters.push(parameter);
        }
        let mut output = self.schema(schemas, &func.returns, &[])?;
        let bound = func
            .params
            .iter()
            .map(|(local, _)| (local.id, Binding::Value(named("parameters", &local.name.text))));
        output["value"] = self.with_locals(bound, |this| this.value(&func.body))?.into_json();
        let mut function = Json::from_iter([("parameters", parameters.into()), ("output", output)]);
        self.describe(&mut function, &declaration.decorators)?;
        Ok(function)
    }

    fn resources(&mut self, parts: &mut Parts) -> Lowered<()> {
        let (uses, mut module_bytes) = (self.uses(), 0);
        for id in self.deployables() {
            if self.is_existing(id) && (!self.symbolic || self.has_runtime_identity(id)) {
                continue;
            }
            let (instance, symbol) = (self.as_declared(id), self.symbol(id));
            let dependencies = self.dependencies(&instance, &uses)?;
            parts.authored.extend(dependencies.authored.iter().map(|&target| (id, target)));
            let pointer = match self.symbolic {
                true => child_pointer("/resources", &symbol),
                false => format!("/resources/{}", parts.resources.len()),
            };
            parts.resources.insert(symbol, emit::object(self.entry(&instance, dependencies.entries)?).into());
            let linked = self
                .model
                .links
                .get(&id)
                .filter(|it| !matches!(it.reference, Some(Reference::TemplateSpec(_))));
            if let Some(unit) = linked.map(|linked| Arc::clone(&linked.unit)) {
                module_bytes += unit.compact().len();
                self.check_embedding(id, unit.depth, module_bytes)?;
                parts.modules.push(Embedded {
                    pointer: format!("{pointer}/properties/template"),
                    declaration: id,
                    unit,
                });
            }
            parts.places.push((id, pointer));
        }
        Ok(())
    }

    fn check_embedding(&self, id: DeclId, depth: usize, bytes: usize) -> Lowered<()> {
        let message = if depth >= MAX_MODULE_DEPTH {
            format!("modules are nested more than {MAX_MODULE_DEPTH} deep")
        } else if bytes > MAX_MODULE_BYTES {
            format!("with this module the template passes the limit of {} MB", MAX_MODULE_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(self.error(self.program[id].name.span, "size-limit", message))
    }

    fn assemble(&self, parts: Parts) -> Json {
        let experimental = version::needs_experimental_engine(self.model);
        let mut metadata = Map::new();
        metadata
            .insert("_generator".into(), json!({ "name": "tendon", "version": env!("CARGO_PKG_VERSION") }));
        metadata.extend(parts.metadata);
        if !parts.exported_variables.is_empty() {
            let mut exports = parts.exported_variables;
            exports.sort_by_cached_key(|export| export["name"].as_str().map(str::to_owned));
            metadata.insert(EXPORTED_VARIABLES.into(), exports.into());
        }
        let [definitions, functions, variables] = parts.shared.into_json();
        let resources =
            if self.symbolic { parts.resources.into() } else { parts.resources.into_values().collect() };
        let sections = [
            ("$schema", self.target.schema().into()),
            (
                "languageVersion",
                self.symbolic.then_some(if experimental { "2.1-experimental" } else { "2.0" }).into(),
            ),
            ("contentVersion", "1.0.0.0".into()),
            ("metadata", metadata.into()),
            ("definitions", definitions),
            ("functions", functions),
            ("parameters", parts.parameters.into()),
            ("variables", variables),
            ("imports", parts.extensions.into()),
            ("resources", resources),
            ("outputs", parts.outputs.into()),
        ];
        let is_empty = |json: &Json| json.is_null() || *json == json!({}) || *json == json!([]);
        sections.into_iter().filter(|(key, json)| *key == "resources" || !is_empty(json)).collect()
    }
}
