//! `landfall app schedule`

use landfall_engine::{AppChange, Schedule};

use super::{AppRolloutArgs, Context, EarlyExit};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").args(["cron", "remove"]).requires("schedule"))]
pub(crate) struct Args {
    /// The app's name
    name: String,
    /// The scheduled command's name [default: list them]
    #[arg(requires = "change")]
    schedule: Option<String>,
    /// When it runs, like "0 3 * * *" or @daily
    #[arg(long, value_name = "WHEN", requires = "command")]
    cron: Option<String>,
    /// Its command line, as in a Procfile
    #[arg(long, requires = "cron")]
    command: Option<String>,
    /// The time zone of --cron, like Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "Etc/UTC", requires = "cron")]
    time_zone: String,
    /// Remove it
    #[arg(long, conflicts_with = "command")]
    remove: bool,
    #[command(flatten)]
    rollout: AppRolloutArgs,
}

impl Args {
    pub(super) async fn run(&self, app: Context<'_>) -> Result<Exit, EarlyExit> {
        let Some(name) = &self.schedule else { return app.show(&self.name, Output::schedules).await };
        let schedule = self.cron.as_ref().zip(self.command.as_ref()).filter(|_| !self.remove);
        let schedule = schedule.map(|(cron, command)| Schedule::new(cron, &self.time_zone, command));
        app.change(&self.name, AppChange::schedule(name, schedule), &self.rollout).await
    }
}
