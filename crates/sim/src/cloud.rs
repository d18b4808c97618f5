//! The clouds that can be simulated.

use std::fmt;

use crate::clock::Time;
use crate::http::Route;
use crate::world::Api;
use crate::{Switch, digitalocean, faults, gce};

/// A cloud that can be simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cloud {
    /// DigitalOcean's droplet API.
    DigitalOcean,
    /// Google's Compute Engine API, with the one project `demo`.
    Gce,
}

impl Cloud {
    /// Every switch of this cloud, starting with those that both clouds have.
    pub fn switches(self) -> impl Iterator<Item = &'static Switch> {
        let own = match self {
            Self::DigitalOcean => digitalocean::SWITCHES,
            Self::Gce => gce::SWITCHES,
        };
        faults::SWITCHES.iter().chain(own).copied()
    }

    /// The names by which requests are counted, and to which a switch can be confined.
    pub fn routes(self) -> impl Iterator<Item = &'static str> {
        self.route_table().iter().map(|route| route.name)
    }

    pub(crate) fn route_table(self) -> &'static [Route] {
        match self {
            Self::DigitalOcean => digitalocean::ROUTES,
            Self::Gce => gce::ROUTES,
        }
    }

    /// Whether this names a type, a place or a way to pay.
    pub(crate) fn has_offering_with(self, name: &str) -> bool {
        match self {
            Self::DigitalOcean => digitalocean::has_offering_with(name),
            Self::Gce => gce::has_offering_with(name),
        }
    }

    pub(crate) fn first_token(self) -> &'static str {
        match self {
            Self::DigitalOcean => "dop_v1_simulator",
            Self::Gce => "ya29.simulator",
        }
    }

    pub(crate) fn base_path(self) -> &'static str {
        match self {
            Self::DigitalOcean => "",
            Self::Gce => "/compute/v1/",
        }
    }

    pub(crate) fn api(self, now: Time) -> Box<dyn Api> {
        match self {
            Self::DigitalOcean => Box::new(digitalocean::DigitalOcean::new(now)),
            Self::Gce => Box::new(gce::Gce::new(now)),
        }
    }
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DigitalOcean => "digitalocean",
            Self::Gce => "gce",
        })
    }
}
