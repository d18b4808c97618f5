//! What a switch is, and which ones are on.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::http::{Kind, Route};
use crate::world::FIRST_ACCOUNT;
use crate::{Cloud, Error, clock, faults};

/// A behaviour of a simulator that can be turned on. [`Cloud::switches`] lists them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Switch {
    /// The name to give to [`Setting::new`].
    pub name: &'static str,
    /// What a provider can be expected to do while it is on.
    pub effect: Effect,
    /// What it does, in Markdown.
    pub about: &'static str,
    takes: Takes,
    by_route: bool,
}

/// What a provider can be expected to do while a switch is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effect {
    /// The cloud works, oddly or slowly. A provider should work as ever.
    Quirk,
    /// Requests fail. A provider should lose nothing, and catch up afterwards.
    Fault,
    /// Launches fail. A provider should report that, and leave nothing behind.
    Refusal,
}

/// The kind of value that a switch takes, with its sample.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Takes {
    Nothing,
    Seconds(f64),
    Count {
        sample: u64,
        least: u64,
    },
    Text(&'static str),
    /// The first is the sample.
    OneOf(&'static [&'static str]),
}

impl Switch {
    pub(crate) const fn new(
        name: &'static str,
        effect: Effect,
        takes: Takes,
        about: &'static str,
    ) -> Self {
        Self {
            name,
            effect,
            about,
            takes,
            by_route: false,
        }
    }

    pub(crate) const fn by_route(mut self) -> Self {
        self.by_route = true;
        self
    }

    /// A setting to run a test suite under. A fault strikes twice and ends; the others stand.
    pub fn sample(&self) -> Setting {
        let setting = Setting::new(self.name).value(self.sample_value());
        if self.effect == Effect::Fault {
            setting.times(2)
        } else {
            setting
        }
    }

    /// The value that a [`Setting`] without one gets.
    pub fn sample_value(&self) -> Value {
        match self.takes {
            Takes::Nothing => json!(true),
            Takes::Seconds(sample) => json!(sample),
            Takes::Count { sample, .. } => json!(sample),
            Takes::Text(sample) => json!(sample),
            Takes::OneOf(choices) => json!(choices.first()),
        }
    }

    /// The values that it accepts, in words.
    pub fn accepts(&self) -> String {
        match self.takes {
            Takes::Nothing => "true or false".into(),
            Takes::Seconds(_) => "seconds".into(),
            Takes::Count { least, .. } => format!("a whole number from {least}"),
            Takes::Text(_) => "text".into(),
            Takes::OneOf(choices) => format!("one of {}", choices.join(", ")),
        }
    }

    /// Whether [`Setting::route`] applies to it.
    pub fn takes_route(&self) -> bool {
        self.by_route
    }

    fn admits(&self, value: &Value) -> bool {
        match self.takes {
            Takes::Nothing => value.is_boolean(),
            Takes::Seconds(_) => value.as_f64().and_then(clock::from_seconds).is_some(),
            Takes::Count { least, .. } => value.as_u64().is_some_and(|count| count >= least),
            Takes::Text(_) => value.as_str().is_some_and(|text| !text.is_empty()),
            Takes::OneOf(choices) => value.as_str().is_some_and(|text| choices.contains(&text)),
        }
    }
}

/// A switch, turned on. It stands until cleared, unless [`times`](Self::times) says otherwise.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    #[serde(skip)]
    pub(crate) name: String,
    #[serde(default)]
    value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    times: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    route: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    account: Option<String>,
}

impl Setting {
    /// The named switch, with its sample value.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            value: Value::Null,
            times: None,
            route: None,
            account: None,
        }
    }

    /// Gives the switch a value: a number of seconds, a count or a text.
    #[must_use]
    pub fn value(mut self, value: impl Into<Value>) -> Self {
        self.value = value.into();
        self
    }

    /// Turns the switch off once it has affected this many requests or machines.
    #[must_use]
    pub fn times(mut self, times: u64) -> Self {
        self.times = Some(times);
        self
    }

    /// Confines the switch to one of [`Cloud::routes`], or to every `list`, `get`, `create`,
    /// `delete` or `update`.
    #[must_use]
    pub fn route(mut self, route: impl Into<String>) -> Self {
        self.route = Some(route.into());
        self
    }

    /// Confines the switch to the requests of one account.
    #[must_use]
    pub fn account(mut self, account: impl Into<String>) -> Self {
        self.account = Some(account.into());
        self
    }
}

/// The switches that are on. Reading one through a `take` method uses up one of its `times`.
pub(crate) struct Switchboard {
    cloud: Cloud,
    on: BTreeMap<&'static str, Setting>,
    /// The accounts to which a setting can be confined.
    pub accounts: Vec<String>,
    /// The account whose request is being served.
    pub caller: Option<String>,
    /// How often each switch has been taken.
    pub struck: BTreeMap<&'static str, u64>,
}

impl Switchboard {
    pub fn new(cloud: Cloud) -> Self {
        Self {
            cloud,
            on: BTreeMap::new(),
            accounts: vec![FIRST_ACCOUNT.into()],
            caller: Some(FIRST_ACCOUNT.into()),
            struck: BTreeMap::new(),
        }
    }

    pub fn set(&mut self, mut setting: Setting) -> Result<(), Error> {
        let switch = self.find(&setting.name)?;
        if setting.value.is_null() {
            setting.value = switch.sample_value();
        }
        if !switch.admits(&setting.value) {
            let (name, accepts, value) = (switch.name, switch.accepts(), setting.value);
            return Err(Error(format!(
                "the value of `{name}` must be {accepts}, not {value}"
            )));
        }
        if switch.name == faults::SOLD_OUT.name {
            faults::check_sold_out(self.cloud, &setting.value)?;
        }
        if let Some(route) = &setting.route {
            self.check_route(switch, route)?;
        }
        if let Some(account) = &setting.account
            && !self.accounts.contains(account)
        {
            return Err(Error(format!("there is no account `{account}`")));
        }
        if setting.value == false || setting.times == Some(0) {
            self.on.remove(switch.name);
        } else {
            self.on.insert(switch.name, setting);
        }
        Ok(())
    }

    pub fn clear(&mut self, name: &str) -> Result<(), Error> {
        self.on.remove(self.find(name)?.name);
        Ok(())
    }

    pub fn clear_all(&mut self) {
        self.on.clear();
    }

    pub fn setting(&self, name: &str) -> Option<&Setting> {
        self.on.get(name)
    }

    pub fn peek(&self, switch: &Switch) -> Option<&Value> {
        self.for_caller(switch).map(|setting| &setting.value)
    }

    pub fn take_if(
        &mut self,
        switch: &Switch,
        applies: impl FnOnce(&Value) -> bool,
    ) -> Option<Value> {
        self.for_caller(switch)?;
        let setting = self
            .on
            .get_mut(switch.name)
            .filter(|setting| applies(&setting.value))?;
        let value = setting.value.clone();
        *self.struck.entry(switch.name).or_default() += 1;
        setting.times = setting.times.map(|times| times - 1);
        if setting.times == Some(0) {
            self.on.remove(switch.name);
        }
        Some(value)
    }

    pub fn take(&mut self, switch: &Switch) -> Option<Value> {
        self.take_if(switch, |_| true)
    }

    pub fn take_flag(&mut self, switch: &Switch) -> bool {
        self.take(switch).is_some()
    }

    pub fn take_count(&mut self, switch: &Switch) -> Option<usize> {
        self.take(switch)?
            .as_u64()
            .map(|count| usize::try_from(count).unwrap_or(usize::MAX))
    }

    pub fn take_seconds(&mut self, switch: &Switch) -> Option<Duration> {
        self.take(switch)?.as_f64().and_then(clock::from_seconds)
    }

    /// Whether the switch is on for this route. `otherwise` decides when the setting names none.
    pub fn covers(&self, switch: &Switch, route: &Route, otherwise: bool) -> bool {
        self.for_caller(switch)
            .is_some_and(|setting| match &setting.route {
                Some(wanted) => wanted == route.name || wanted == route.kind.name(),
                None => otherwise,
            })
    }

    fn for_caller(&self, switch: &Switch) -> Option<&Setting> {
        let setting = self.setting(switch.name)?;
        (setting.account.is_none() || setting.account == self.caller).then_some(setting)
    }

    fn find(&self, name: &str) -> Result<&'static Switch, Error> {
        self.cloud
            .switches()
            .find(|switch| switch.name == name)
            .ok_or_else(|| {
                let known: Vec<_> = self.cloud.switches().map(|switch| switch.name).collect();
                Error(format!(
                    "{} has no switch `{name}`; it has {}",
                    self.cloud,
                    known.join(", ")
                ))
            })
    }

    fn check_route(&self, switch: &Switch, route: &str) -> Result<(), Error> {
        if !switch.by_route {
            return Err(Error(format!(
                "`{}` cannot be confined to a route",
                switch.name
            )));
        }
        let kinds = Kind::ALL.into_iter().map(Kind::name);
        let known: Vec<_> = kinds.chain(self.cloud.routes()).collect();
        if known.contains(&route) {
            return Ok(());
        }
        Err(Error(format!(
            "{} has no route `{route}`; it has {}",
            self.cloud,
            known.join(", ")
        )))
    }
}
