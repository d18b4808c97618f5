//! Runs the xtask on small repositories, to prove that each check can pass and can fail.

mod api_links;
mod check;
mod doctest;
mod fixture;
mod generated;
mod new;
mod publish;
mod redirects;
mod serve;
mod site;
mod test;
