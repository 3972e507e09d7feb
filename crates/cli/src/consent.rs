//! The flags that say what a run may do, and their defaults from `tendon.toml`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use tendon_arm::ResourceId;
use tendon_plan::{ActionOnUnmanage, OnConflict, OnFailure, OnUndeclared, Options, OwnRules, Pattern};

use crate::config::{self, Config};

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "What may be done")]
pub struct ConsentFlags {
    /// What becomes of resources that are no longer declared [default: as a deployment stack has it, else deleteResources; destroy: deleteAll]
    #[arg(long, visible_alias = "aou", value_name = "ACTION", ignore_case = true)]
    #[arg(value_parser = one_of::<ActionOnUnmanage>(&["detachAll", "deleteResources", "deleteAll"]))]
    pub action_on_unmanage: Option<ActionOnUnmanage>,
    /// What to do about a resource in the way that the stack does not own [default: fail]
    #[arg(long, value_name = "ACTION", ignore_case = true)]
    #[arg(value_parser = one_of::<OnConflict>(&["fail", "replace", "keep"]))]
    pub on_conflict: Option<OnConflict>,
    /// Whether a failure undoes the whole run, or only the swap that it hit [default: stop]
    #[arg(long, value_name = "ACTION", ignore_case = true, value_parser = one_of::<OnFailure>(&["stop", "rollback"]))]
    pub on_failure: Option<OnFailure>,
    /// What a write does with live values that the template does not mention [default: keep]
    #[arg(long, value_name = "ACTION", ignore_case = true, value_parser = one_of::<OnUndeclared>(&["keep", "remove"]))]
    pub undeclared: Option<OnUndeclared>,
    /// Delete this resource and create it again, changed or not. Any data in it is lost
    #[arg(long, value_name = "ID")]
    pub recreate: Vec<ResourceId>,
    /// Delete the leaving resources of the named types before creating any, and put them back on failure
    #[arg(long, value_name = "TYPE", value_parser = config::resource_type)]
    pub delete_first: Vec<String>,
    /// Consent to lose the data of deleted resources: an id, name, type or `type/name`; `*` is any text
    #[arg(long, value_name = "PATTERN", value_parser = |text: &str| Ok::<_, std::convert::Infallible>(Pattern::from(text)))]
    pub delete_data: Vec<Pattern>,
    /// Consent to delete this resource and create it again, although it holds data or others' role assignments
    #[arg(long, value_name = "ID")]
    pub replace: Vec<ResourceId>,
    /// Consent to delete this group or parent with contents that the stack does not own
    #[arg(long, value_name = "ID")]
    pub delete_contents: Vec<ResourceId>,
}

/// Reads a word as the plan's own types do, in any case, as `az` does.
pub fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|given: String| {
        serde_json::from_value(words.iter().find(|word| word.eq_ignore_ascii_case(&given)).copied().into())
    })
}

impl ConsentFlags {
    /// `unmanage` applies where neither a flag nor the file says.
    pub fn options(&self, config: &Config, unmanage: ActionOnUnmanage) -> Options {
        let texts = |list: &[toml::Spanned<String>]| list.iter().map(|it| it.get_ref().clone()).collect();
        let own_rules = OwnRules {
            collisions: config.collision.clone(),
            types: config.r#type.clone(),
            frozen: config.frozen.clone(),
            impacts: config.impact.clone(),
            skip_rules: texts(&config.skip_rules),
        };
        self.over(Options {
            action_on_unmanage: config.action_on_unmanage.unwrap_or(unmanage),
            on_conflict: config.on_conflict.unwrap_or_default(),
            on_failure: config.on_failure.unwrap_or_default(),
            undeclared: config.undeclared.unwrap_or_default(),
            redeploy: config.redeploy.clone(),
            delete_first: texts(&config.delete_first),
            delete_data: config.delete_data.clone(),
            max_deletes: config.max_deletes,
            gates: config.gates.clone(),
            protect: config.protect.clone(),
            retain: config.retain.clone(),
            ignore: config.ignore.clone(),
            rules: own_rules.into(),
            ..Options::default()
        })
    }

    /// A flag replaces a choice, and adds to a list.
    pub fn over(&self, mut options: Options) -> Options {
        fn add<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
            let new: Vec<T> = more.iter().filter(|item| !list.contains(item)).cloned().collect();
            list.extend(new);
        }
        options.action_on_unmanage = self.action_on_unmanage.unwrap_or(options.action_on_unmanage);
        options.on_conflict = self.on_conflict.unwrap_or(options.on_conflict);
        options.on_failure = self.on_failure.unwrap_or(options.on_failure);
        options.undeclared = self.undeclared.unwrap_or(options.undeclared);
        add(&mut options.recreate, &self.recreate);
        add(&mut options.delete_first, &self.delete_first);
        add(&mut options.delete_data, &self.delete_data);
        add(&mut options.replace, &self.replace);
        add(&mut options.delete_contents, &self.delete_contents);
        options
    }
}
