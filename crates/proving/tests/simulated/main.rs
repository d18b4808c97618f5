//! Each HTTP provider against its simulator, whose inventory is the judge.

mod digitalocean;
