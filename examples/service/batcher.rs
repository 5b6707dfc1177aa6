//! Gathers the requests of many tasks into one transform.
//!
//! A small transform costs the host more in calls than it costs the device. So a worker takes all the
//! requests that are waiting, up to a batch, and makes three calls for the lot. It never waits for a batch
//! to fill: requests pile up by themselves while the last one runs.

use cuguard::fft::FftPlan;
use cuguard::{Complex, Context, DeviceBuffer, PinnedBuffer, Stream};
use tokio::sync::{mpsc, oneshot};

pub const POINTS: usize = 1024;
/// With more than one, the device has a batch to run while another is copied on the host.
pub const WORKERS: usize = 2;
/// A batch is padded to the next of these sizes, each of which has a plan.
const BATCHES: [usize; 4] = [1, 8, 32, 64];
const LARGEST: usize = BATCHES[BATCHES.len() - 1];

pub type Signal = Box<[Complex<f32>; POINTS]>;
pub type Error = Box<dyn std::error::Error + Send + Sync>;

struct Request {
    signal: Signal,
    reply: oneshot::Sender<cuguard::Result<Signal>>,
}

/// The way to the worker, which ends when every clone has been dropped.
#[derive(Clone)]
pub struct Client(mpsc::Sender<Request>);

impl Client {
    pub async fn transform(&self, signal: Signal) -> Result<Signal, Error> {
        let (reply, answer) = oneshot::channel();
        self.0.send(Request { signal, reply }).await.map_err(|_| "the worker has stopped")?;
        Ok(answer.await??)
    }
}

pub struct Worker {
    requests: mpsc::Receiver<Request>,
    stream: Stream,
    plans: Vec<FftPlan<Complex<f32>>>,
    host: PinnedBuffer<Complex<f32>>,
    device: DeviceBuffer<Complex<f32>>,
}

/// Plans the transforms, which blocks, so call it before the service starts.
pub fn new(context: &Context) -> cuguard::Result<(Client, Worker)> {
    let plan = |&rows| FftPlan::builder(&[rows, POINTS]).axes(&[1]).build(context);
    let ((sender, requests), stream) = (mpsc::channel(4 * LARGEST), context.new_stream()?);
    let worker = Worker {
        requests,
        plans: BATCHES.iter().map(plan).collect::<Result<_, _>>()?,
        host: context.pinned_zeros(LARGEST * POINTS)?,
        device: stream.zeros(LARGEST * POINTS)?,
        stream,
    };
    Ok((Client(sender), worker))
}

impl Worker {
    /// Serves until the clients are gone, and returns how many batches that took.
    pub async fn run(mut self) -> usize {
        let (mut batch, mut count) = (Vec::new(), 0);
        while self.requests.recv_many(&mut batch, LARGEST).await > 0 {
            let result = self.transform(&mut batch).await;
            for Request { signal, reply } in batch.drain(..) {
                // The client may have given up.
                let _ = reply.send(result.clone().map(|()| signal));
            }
            count += 1;
        }
        count
    }

    /// Replaces each signal by its spectrum.
    async fn transform(&mut self, batch: &mut [Request]) -> cuguard::Result<()> {
        let Self { stream, plans, host, device, .. } = self;
        for (row, request) in host.as_mut_slice()?.chunks_mut(POINTS).zip(&*batch) {
            row.copy_from_slice(&*request.signal);
        }
        let (used, size) =
            (batch.len() * POINTS, BATCHES.partition_point(|&rows| rows < batch.len()));
        stream.upload_pinned(host, 0, device.slice_mut(..used)?)?;
        // The rows of padding hold old data, and their results are never read.
        plans[size].forward_in_place(stream, device.slice_mut(..BATCHES[size] * POINTS)?)?;
        stream.download_pinned(device.slice(..used)?, host, 0)?;
        stream.synchronize_async().await?;
        for (row, request) in host.as_slice()?.chunks(POINTS).zip(batch) {
            request.signal.copy_from_slice(row);
        }
        Ok(())
    }
}
