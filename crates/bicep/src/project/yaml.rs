//! YAML as JSON, for `loadYamlContent()`.

use foldhash::HashMap;
use saphyr::{LoadableYamlNode, Scalar, Yaml};
use saphyr_parser::{Event, Parser};
use tendon_arm::Json;
use tendon_arm::json::MAX_DEPTH;

/// Roughly in bytes, with every alias written out.
const MAX_SIZE: usize = 64 << 20;
const NODE_SIZE: usize = 64;

pub fn read(text: &str) -> Result<Json, String> {
    check_size(text)?;
    let documents = Yaml::load_from_str(text).map_err(|error| error.to_string())?;
    match &documents[..] {
        [document] => to_json(document, 0),
        _ => Err(format!("it must hold one document, not {}", documents.len())),
    }
}

/// The loader copies what an alias names, so a few lines of aliases to aliases would fill the memory.
fn check_size(text: &str) -> Result<(), String> {
    let (mut total, mut open, mut anchors) = (0, Vec::new(), HashMap::default());
    for event in Parser::new_from_str(text) {
        total += NODE_SIZE;
        match event.map_err(|error| error.to_string())?.0 {
            Event::Alias(anchor) => total += anchors.get(&anchor).unwrap_or(&0),
            Event::Scalar(value, _, anchor, _) => {
                total += value.len();
                anchors.insert(anchor, value.len());
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => open.push((anchor, total)),
            Event::SequenceEnd | Event::MappingEnd => {
                anchors.extend(open.pop().map(|(anchor, start)| (anchor, total - start)))
            }
            _ => {}
        }
        if total > MAX_SIZE || open.len() > MAX_DEPTH {
            return Err("it nests too deep, or grows too large when its aliases are written out".into());
        }
    }
    Ok(())
}

fn to_json(node: &Yaml<'_>, depth: usize) -> Result<Json, String> {
    if depth > MAX_DEPTH {
        return Err(format!("it nests deeper than {MAX_DEPTH} levels"));
    }
    let convert = |node| to_json(node, depth + 1);
    Ok(match node {
        Yaml::Value(Scalar::Null) => Json::Null,
        Yaml::Value(Scalar::Boolean(flag)) => (*flag).into(),
        Yaml::Value(Scalar::Integer(number)) => (*number).into(),
        Yaml::Value(Scalar::FloatingPoint(number)) if number.is_finite() => number.into_inner().into(),
        // JSON has no number for `.inf` and `.nan`.
        Yaml::Value(Scalar::FloatingPoint(number)) => number.to_string().into(),
        Yaml::Value(Scalar::String(text)) => text.as_ref().into(),
        Yaml::Tagged(_, inner) => convert(inner)?,
        Yaml::Sequence(items) => items.iter().map(convert).collect::<Result<_, _>>()?,
        Yaml::Mapping(entries) => {
            let mut object = serde_json::Map::new();
            for (key, value) in entries {
                match (convert(key)?, convert(value)?) {
                    (key, Json::Object(merged)) if key == "<<" => {
                        merged.into_iter().for_each(|(key, value)| _ = object.entry(key).or_insert(value));
                    }
                    (key, Json::Array(merged)) if key == "<<" => {
                        let members = merged.iter().filter_map(Json::as_object).flatten();
                        members
                            .for_each(|(key, value)| _ = object.entry(key).or_insert_with(|| value.clone()));
                    }
                    (Json::String(key), value) => _ = object.insert(key, value),
                    (key, value) => _ = object.insert(key.to_string(), value),
                }
            }
            object.into()
        }
        _ => return Err("it holds a value that JSON cannot express".into()),
    })
}
