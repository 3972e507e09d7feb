//! What a module does with its parameters, read from its template. So a registry module is seen into as well.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use tendon_arm::expression::{self, Expr as Arm};
use tendon_arm::{DEPLOYMENTS, Json, json};

use super::File;
use crate::syntax::DeclId;

/// Each parameter in lower case, with the type of a resource that it has a say in.
pub type Uses = BTreeSet<(String, String)>;

/// The resources of a template, in either of its forms.
pub fn resources(template: &Json) -> impl Iterator<Item = &Json> {
    let all = json::get(template, "resources");
    let listed = all.and_then(Json::as_array).into_iter().flatten();
    listed.chain(all.and_then(Json::as_object).into_iter().flat_map(|named| named.values()))
}

/// The parameters that a part of the template reads, also through variables and other parameters' defaults.
fn parameters_in(template: &Json, part: &Json) -> BTreeSet<String> {
    let (mut seen, mut open) = (BTreeSet::new(), vec![part]);
    while let Some(part) = open.pop() {
        open.extend(part.as_array().into_iter().flatten());
        open.extend(part.as_object().into_iter().flat_map(|members| members.values()));
        let Some(Ok(expr)) = part.as_str().map(expression::parse) else { continue };
        expr.any(&mut |inner| {
            for section in ["parameters", "variables"] {
                if let Some([Arm::String(name)]) = inner.as_call(section)
                    && seen.insert((section, name.to_lowercase()))
                {
                    let declared = json::get(&template[section], name);
                    let looped =
                        || template[section]["copy"].as_array()?.iter().find(|it| it["name"] == **name);
                    open.extend(if section == "variables" {
                        declared.or_else(looped)
                    } else {
                        declared.and_then(|it| it.get("defaultValue"))
                    });
                }
            }
            false
        });
    }
    seen.into_iter().filter(|(section, _)| *section == "parameters").map(|(_, name)| name).collect()
}

/// Finds the parameters that reach some keys of a module's resources, at any depth of modules.
pub struct Search<'a> {
    keys: &'a [&'a str],
    /// By the address of a template, which many modules may share.
    known: HashMap<usize, Rc<Uses>>,
}

impl<'a> Search<'a> {
    pub fn new(keys: &'a [&'a str]) -> Self {
        Self { keys, known: HashMap::default() }
    }

    pub fn in_module(&mut self, file: &File<'_>, module: DeclId) -> Rc<Uses> {
        let Some(linked) = file.model.links.get(&module) else { return Rc::default() };
        let mut embedded = HashMap::default();
        linked.unit.add_embedded(&mut embedded);
        self.in_template(&linked.unit.json, &embedded)
    }

    fn in_template(&mut self, template: &Json, embedded: &HashMap<usize, &Json>) -> Rc<Uses> {
        let address = |json: &Json| std::ptr::from_ref(json).addr();
        if let Some(known) = self.known.get(&address(template)) {
            return Rc::clone(known);
        }
        let mut uses = Uses::new();
        for resource in resources(template).filter(|it| it["existing"] != true) {
            let mut add = |part: &Json, ty: &str| {
                uses.extend(parameters_in(template, part).into_iter().map(|name| (name, ty.to_owned())));
            };
            let ty = resource["type"].as_str().unwrap_or_default();
            self.keys.iter().filter_map(|key| json::get(resource, key)).for_each(|part| add(part, ty));
            if let Some(inner) =
                resource["properties"].get("template").filter(|_| ty.eq_ignore_ascii_case(DEPLOYMENTS))
            {
                let inner = embedded.get(&address(inner)).unwrap_or(&inner);
                for (name, ty) in self.in_template(inner, embedded).iter() {
                    json::get(&resource["properties"]["parameters"], name)
                        .into_iter()
                        .for_each(|given| add(given, ty));
                }
            }
        }
        Rc::clone(self.known.entry(address(template)).or_insert(Rc::new(uses)))
    }
}
