//! `--escalate`: a cheap model answers every row, and a strong one only those where it matters.
//!
//! One task waits for the cheap answers, and is prepared again after each round of samples. Its spec holds the
//! state of the test, so a run that is killed goes on with the same samples.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::batch::rows_of;
use super::{CASCADE, ESCALATED, Map};
use crate::engine::{Context, ModelRegistry, Prepared};
use crate::error::{Error, Result};
use crate::graph::{Money, NewTask, Settlement, TaskId, TaskState, Usage};
use crate::journal::{Draw, Item, RunTx};
use crate::pattern::{Role, merge};
use crate::quality::cascade::{RISK, Search, draw, round_size};
use crate::quality::{Field, Tolerance};
use crate::text::{counted, grouped};

const TASK: &str = "cascade task";
/// The key among a row's extras.
const IS_ESCALATED: &str = "escalated";
/// With fewer rows, the samples take up most of what could be saved.
const LEAST_USEFUL_ROWS: u64 = 500;
/// A good cascade avoids half of the strong calls, so the cheap model must cost well under that share.
const MOST_USEFUL_PRICE: f64 = 0.4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Cascade {
    pub model: String,
    /// The share of rows that are to equal what the strong model would have said.
    pub agreement: f64,
}

#[derive(Serialize, Deserialize)]
struct State {
    search: Search,
    /// The number of the next draw for the group that is being tested.
    next: u64,
    sampled: u64,
    has_escalated: bool,
}

/// What a cascade came to.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CascadeReport {
    kept: u64,
    /// With those that were sampled.
    escalated: u64,
    sampled: u64,
    agreement: f64,
    /// The probability with which the agreement holds.
    probability: f64,
    cost_usd: Option<f64>,
    /// From the mean cost of its calls in this run.
    strong_alone_usd: Option<f64>,
}

/// Adds the task that is to wait for every cheap answer. `next` waits for it in turn.
pub(super) fn add(tx: &RunTx<'_>, next: Option<TaskId>) -> Result<TaskId> {
    let task = tx.add_task(&NewTask {
        priority: 1,
        ..NewTask::new("cascade", Role::SUPERVISOR, CASCADE, Value::Null)
    })?;
    next.iter().try_for_each(|next| merge::add_source(tx, *next, task, 0))?;
    tx.set_fact(TASK, &task.0).map(|()| task)
}

pub(super) fn prepare(map: &Map, Context { tx, task, .. }: Context<'_>) -> Result<Prepared> {
    let agreement = map.cascade.as_ref().map_or(1.0, |cascade| cascade.agreement);
    let mut state = task.read_spec::<Option<State>>()?.map_or_else(|| State::begin(tx, agreement), Ok)?;
    if state.has_escalated {
        return Ok(Prepared::Settled(Settlement::Succeeded(json!(state.report(tx, agreement)?))));
    }
    let samples = state.test(tx, &Field::comparable(map.schema.as_ref()))?;
    state.sampled += samples.len() as u64;
    samples.into_iter().try_for_each(|position| escalate(tx, task.id, tx.item(position)?))?;
    if state.search.is_over {
        let mut from = 0;
        while let page @ [.., last] = &tx.draws_from(from, [state.search.passed + 1, u32::MAX])?[..] {
            from = last.number + 1;
            page.iter().try_for_each(|draw| escalate(tx, task.id, tx.item(draw.position)?))?;
        }
        tx.each_item(|item| match item.state {
            TaskState::Failed => escalate(tx, task.id, tx.item(item.position)?),
            _ => Ok(()),
        })?;
        state.has_escalated = true;
    }
    tx.set_spec(task.id, &state).map(|()| Prepared::Expanded)
}

impl State {
    fn begin(tx: &RunTx<'_>, agreement: f64) -> Result<Self> {
        let (mut positions, mut confidences) = (Vec::new(), Vec::new());
        tx.each_item(|item| {
            if item.output.is_some() {
                positions.push(item.position);
                confidences.push(item.extras.get("confidence").and_then(Value::as_f64).unwrap_or(0.0) as f32);
            }
            Ok(())
        })?;
        (0..)
            .zip(draw(&confidences))
            .try_for_each(|(number, (row, step))| tx.add_draw(number, positions[row], step))?;
        Ok(Self {
            search: Search::new(positions.len() as u64, agreement),
            next: 0,
            sampled: 0,
            has_escalated: false,
        })
    }

    /// Tests as far as the strong model's answers reach. Returns the items to ask it about next.
    fn test(&mut self, tx: &RunTx<'_>, fields: &[Field]) -> Result<Vec<u64>> {
        let (mut samples, mut from) = (Vec::new(), self.next);
        // The draws in this round, of which earlier groups may have sampled some.
        let mut ahead = 0;
        while !self.search.is_over && ahead < round_size(&self.search) {
            let step = self.search.step();
            let page = tx.draws_from(from, [0, step])?;
            if page.is_empty() {
                break;
            }
            for Draw { number, position, cheap } in page {
                from = number + 1;
                let item = tx.item(position)?;
                if !is_escalated(&item) {
                    samples.push(position);
                } else if samples.is_empty() {
                    // A row at which the strong model failed counts against the cheap one.
                    let agrees = |strong| {
                        fields.iter().all(|field| field.has(&cheap, field.of(strong), Tolerance::default()))
                    };
                    self.search.see(item.models_output().is_some_and(agrees));
                    from = if self.search.step() == step { from } else { 0 };
                    self.next = from;
                }
                ahead += usize::from(!samples.is_empty());
                if self.search.is_over || self.search.step() != step || ahead == round_size(&self.search) {
                    break;
                }
            }
        }
        match samples.is_empty() && !self.search.is_over {
            true => {
                Err(Error::system("the cascade ran out of rows to sample")
                    .with_hint("this is a bug in ganger"))
            }
            false => Ok(samples),
        }
    }

    fn report(&self, tx: &RunTx<'_>, agreement: f64) -> Result<CascadeReport> {
        let (mut kept, mut escalated) = (0, 0);
        tx.each_item(|item| {
            escalated += u64::from(is_escalated(&item));
            kept += u64::from(!is_escalated(&item) && item.output.is_some());
            Ok(())
        })?;
        let mut roles = tx.spending_by_role()?;
        roles.remove(Role::SUPERVISOR);
        let cost = roles.values().map(|spending| spending.cost().map(Money::dollars)).sum();
        let strong = roles.get(ESCALATED).filter(|strong| strong.calls > 0 && strong.reused < escalated);
        let each =
            strong.and_then(|strong| Some(strong.cost()?.dollars() / (escalated - strong.reused) as f64));
        let strong_alone_usd = each.map(|each| each * (kept + escalated) as f64);
        let (sampled, probability) = (self.sampled, 1.0 - RISK);
        Ok(CascadeReport {
            kept,
            escalated,
            sampled,
            agreement,
            probability,
            cost_usd: cost,
            strong_alone_usd,
        })
    }
}

fn is_escalated(item: &Item) -> bool {
    item.extras.contains_key(IS_ESCALATED)
}

/// Gives an item, with those that share its call, a task on the strong model.
fn escalate(tx: &RunTx<'_>, cascade: TaskId, item: Item) -> Result<()> {
    let item = item.same_as.map_or(Ok(item), |original| tx.item(original))?;
    let Some(cheap) = item.task.filter(|_| !is_escalated(&item)) else { return Ok(()) };
    let Some(row) = rows_of(&tx.task(cheap)?)?.into_iter().find(|row| row.item == item.position) else {
        return Ok(());
    };
    let name = format!("{}-escalated", Map::task_name(row.item));
    let strong = tx.add_task(&NewTask { name, role: ESCALATED, ..row.task()? })?;
    tx.move_item(&item, strong)?;
    tx.set_extras(item.position, &json!({ IS_ESCALATED: true }))?;
    merge::add_source(tx, cascade, strong, item.position as i64)
}

impl Map {
    /// Holds back the cheap answers among these items, if a cascade has yet to say which of them stand.
    pub fn hold_undecided(&self, tx: &RunTx<'_>, items: &mut Vec<Item>, only_settled: bool) -> Result<()> {
        if self.cascade.is_none() || CascadeReport::of(tx)?.is_some() {
            return Ok(());
        }
        if only_settled {
            items.clear();
        }
        for item in items.iter_mut().filter(|item| !is_escalated(item) && item.state != TaskState::Skipped) {
            (item.state, item.output, item.error) = (TaskState::Pending, None, None);
        }
        Ok(())
    }

    /// The reasons why this cascade may cost more than the strong model alone.
    pub(super) fn doubts_about_cascade(
        &self,
        tx: &RunTx<'_>,
        registry: &ModelRegistry,
    ) -> Result<Vec<String>> {
        let progress = tx.progress()?;
        if self.cascade.is_none() || progress.tasks.settled() > 0 {
            return Ok(Vec::new());
        }
        let [cheap, strong] = [Role::GENERAL, ESCALATED].map(|role| registry.worker_for(role));
        let typical = Usage::new(1000, 100);
        let [low, high] =
            [cheap, strong].map(|member| member.price.as_ref().map(|price| price.cost(&typical).dollars()));
        let is_dear = low.zip(high).is_some_and(|(low, high)| low > MOST_USEFUL_PRICE * high);
        let reasons = [
            (progress.items.total < LEAST_USEFUL_ROWS)
                .then(|| format!("there are only {}", counted(progress.items.total, "row"))),
            is_dear.then(|| format!("{} is not much cheaper", cheap.name())),
            Field::comparable(self.schema.as_ref())
                .iter()
                .all(Field::is_free_text)
                .then(|| "two models seldom write the same free text".into()),
        ];
        let doubt =
            |reason| format!("this cascade may cost more than {} alone, since {reason}", strong.name());
        Ok(reasons.into_iter().flatten().map(doubt).collect())
    }
}

impl CascadeReport {
    /// None until the run's cascade has decided, or if it has none.
    pub fn of(tx: &RunTx<'_>) -> Result<Option<Self>> {
        let task = tx.fact(TASK)?.map(|id| tx.task(TaskId(id))).transpose()?;
        Ok(task.and_then(|task| task.result).map(serde_json::from_value).transpose()?)
    }
}

impl fmt::Display for CascadeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [kept, escalated, sampled] = [self.kept, self.escalated, self.sampled].map(grouped);
        let [probability, agreement] =
            [self.probability, self.agreement].map(|share| (share * 1e4).round() / 100.0);
        write!(
            f,
            "cascade: kept {kept} cheap answers and escalated {escalated}, of which {sampled} were samples. "
        )?;
        write!(
            f,
            "With {probability}% probability, at least {agreement}% of the rows equal the strong model's"
        )?;
        let costs = self
            .cost_usd
            .zip(self.strong_alone_usd)
            .map(|(own, alone)| [own, alone].map(Money::from_dollars));
        costs.iter().try_for_each(|[own, alone]| {
            write!(f, ". It cost {own}, and the strong model alone would cost about {alone}")
        })
    }
}
