//! `landfall serve`

mod access;
mod faults;
mod files;
mod kinds;
mod notebooks;
mod page;
mod services;
mod sign_in;
mod workloads;
