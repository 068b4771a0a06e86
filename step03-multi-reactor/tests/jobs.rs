//! The pool for work that blocks.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};

use five_servers_examples::{DEADLINE, wait_until};
use step03_multi_reactor::{JobPool, QueueFull};

const ROOM: &str = "1 thread and a queue of 1 must take 2 jobs";

#[test]
fn it_runs_as_many_at_once_as_it_has_threads_and_refuses_past_its_queue() {
    let (pool, gate, (report, done)) =
        (JobPool::new(2, 1), Arc::new(Barrier::new(3)), mpsc::channel());
    let why = "2 threads and a queue of 1 must take 3 jobs, even before the threads wake";
    for _ in 0..2 {
        let gate = Arc::clone(&gate);
        pool.submit(move || _ = gate.wait()).expect(why);
    }
    pool.submit(move || report.send("the queued job").unwrap()).expect(why);
    assert_eq!(
        pool.submit(|| ()),
        Err(QueueFull),
        "2 threads and a queue of 1 hold 3 jobs, so a fourth should be refused"
    );
    gate.wait();
    assert_eq!(
        done.recv_timeout(DEADLINE),
        Ok("the queued job"),
        "the threads are free again, so the queued job should run"
    );
}

#[test]
fn jobs_that_are_running_count_against_the_limit() {
    for (threads, queue) in [(1, 0), (3, 0), (2, 3), (3, 1)] {
        let (pool, (report, started)) = (JobPool::new(threads, queue), mpsc::channel());
        let (size, mut releases) =
            (format!("a pool of {threads} threads and a queue of {queue}"), Vec::new());
        for running in 0..threads {
            let (report, (release, released)) = (report.clone(), mpsc::channel::<()>());
            releases.push(release);
            let submitted = pool.submit(move || _ = (report.send(()), released.recv()));
            assert_eq!(submitted, Ok(()), "{size} should take a job while {running} are running");
            let began = started.recv_timeout(DEADLINE);
            assert_eq!(
                began,
                Ok(()),
                "{size} should add a thread for a job while {running} are running"
            );
        }
        let queued = (0..20).take_while(|_| pool.submit(|| ()).is_ok()).count();
        assert_eq!(queued, queue, "how many more jobs {size} took, with all its threads at work");
    }
}

#[test]
fn a_pool_with_no_thread_refuses_though_its_queue_has_room() {
    let submitted = JobPool::new(0, 5).submit(|| ());
    assert_eq!(
        submitted,
        Err(QueueFull),
        "no thread could ever run this job, so it should be refused"
    );
}

#[test]
fn a_thread_that_is_idle_is_woken_and_no_other_is_added() {
    let (pool, mut threads) = (JobPool::new(4, 4), Vec::new());
    for _ in 0..4 {
        // Not a channel, in which the thread might sleep before it was idle.
        let ran_on = Arc::new(AtomicI32::new(0));
        let report = Arc::clone(&ran_on);
        let job = move || report.store(nix::unistd::gettid().as_raw(), SeqCst);
        pool.submit(job).expect("an idle pool should take a job");
        wait_until("a thread is woken for a job that was given to an idle pool", || {
            ran_on.load(SeqCst) != 0
        });
        threads.push(ran_on.load(SeqCst));
        let stat = format!("/proc/self/task/{}/stat", ran_on.load(SeqCst));
        wait_until("the thread sleeps", || {
            std::fs::read_to_string(&stat).unwrap().contains(") S ")
        });
    }
    assert!(
        threads.iter().all(|&thread| thread == threads[0]),
        "each job came when the last was over, so one thread should do; they ran on {threads:?}"
    );
}

#[test]
fn a_job_that_panics_does_not_cost_a_thread() {
    let (pool, (report, done)) = (JobPool::new(1, 1), mpsc::channel());
    pool.submit(|| panic!("on purpose")).expect(ROOM);
    pool.submit(move || report.send(()).unwrap()).expect(ROOM);
    done.recv_timeout(DEADLINE).expect("the job behind one that panicked should run");
}

#[test]
fn dropping_it_discards_queued_jobs_and_does_not_wait_for_running_ones() {
    let (pool, (release, released)) = (JobPool::new(1, 1), mpsc::channel());
    let (report, reports) = mpsc::channel();
    let report_too = report.clone();
    let first = move || {
        report.send("started").unwrap();
        report.send(released.recv_timeout(DEADLINE).unwrap()).unwrap();
    };
    pool.submit(first).expect(ROOM);
    pool.submit(move || report_too.send("the queued job ran").unwrap()).expect(ROOM);
    assert_eq!(reports.recv_timeout(DEADLINE), Ok("started"), "the first job should start first");
    drop(pool);
    release.send("finished").unwrap();
    assert_eq!(
        Vec::from_iter(reports),
        ["finished"],
        "the pool was dropped, so the running job should finish and the queued one never run"
    );
}

#[test]
fn work_whose_client_has_gone_gives_up_its_place_and_never_runs() {
    let (pool, (release, released)) = (JobPool::new(1, 2), mpsc::channel::<()>());
    let (report, reports) = mpsc::channel();
    let submit = |name: &'static str| {
        let (client, report) = (Arc::new(()), report.clone());
        pool.submit_for(Arc::downgrade(&client), move || report.send(name).unwrap())
            .map(|()| client)
    };
    let started = report.clone();
    let first = move || {
        started.send("started").unwrap();
        let _ = released.recv_timeout(DEADLINE);
    };
    pool.submit(first).unwrap();
    assert_eq!(reports.recv_timeout(DEADLINE), Ok("started"));

    let (replaced, skipped) = (submit("replaced").unwrap(), submit("skipped").unwrap());
    assert_eq!(submit("refused"), Err(QueueFull));
    drop(replaced);
    let _stays = submit("wanted").expect("the place of the client who left");
    drop((skipped, release));
    assert_eq!(reports.recv_timeout(DEADLINE), Ok("wanted"));
}
