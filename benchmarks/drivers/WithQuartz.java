import java.sql.DriverManager;
import java.util.Date;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.quartz.*;

/** Quartz with its JDBC store on PostgreSQL, taking triggers in batches. Arguments: burst or lateness, and a JDBC URL. */
public class WithQuartz {
    static final int WARM_UP = 5000, BURST = 5000, TICKING = 200, TICKING_SECONDS = 10;
    static final ConcurrentLinkedQueue<Long> delays = new ConcurrentLinkedQueue<>();

    public static class Empty implements Job {
        public void execute(JobExecutionContext run) {
            delays.add(System.currentTimeMillis() - run.getScheduledFireTime().getTime());
        }
    }

    public static void main(String[] arguments) throws Exception {
        var sql = DriverManager.getConnection(arguments[1]).createStatement();
        var tables = Scheduler.class.getResourceAsStream("impl/jdbcjobstore/tables_postgres.sql");
        sql.execute(new String(tables.readAllBytes()));
        var scheduler = open(arguments[1]);
        warmUp(scheduler);
        boolean isBurst = arguments[0].equals("burst");
        long begin = System.currentTimeMillis() + (isBurst ? 0 : 4000);
        for (int n = 0; n < (isBurst ? BURST : TICKING); n++) {
            var trigger = TriggerBuilder.newTrigger()
                .startAt(new Date(isBurst ? begin : begin + 1000L * n / TICKING))
                .withSchedule(SimpleScheduleBuilder.repeatSecondlyForever(isBurst ? 1800 : 1));
            scheduler.scheduleJob(JobBuilder.newJob(Empty.class).build(), trigger.build());
        }
        sql.execute("ANALYZE");
        long started = System.nanoTime();
        scheduler.start();
        if (isBurst) {
            while (delays.size() < BURST || sql.executeQuery("SELECT 1 FROM qrtz_fired_triggers").next()) {
                Thread.sleep(20);
            }
            System.out.println(BURST * 1e9 / (System.nanoTime() - started));
        } else {
            Thread.sleep(begin + 1000L * TICKING_SECONDS - System.currentTimeMillis());
            var sorted = delays.stream().sorted().toList();
            System.out.println(sorted.get(sorted.size() * 99 / 100));
        }
        System.exit(0);
    }

    /** So that the JVM has compiled the code that is measured, as in a server that has run for a while. */
    static void warmUp(Scheduler scheduler) throws Exception {
        for (int n = 0; n < WARM_UP; n++) {
            var trigger = TriggerBuilder.newTrigger().withSchedule(SimpleScheduleBuilder.repeatHourlyForever());
            scheduler.scheduleJob(JobBuilder.newJob(Empty.class).build(), trigger.build());
        }
        scheduler.start();
        while (delays.size() < WARM_UP || !scheduler.getCurrentlyExecutingJobs().isEmpty()) {
            Thread.sleep(20);
        }
        scheduler.standby();
        scheduler.clear();
        delays.clear();
    }

    static Scheduler open(String url) throws SchedulerException {
        var settings = new Properties();
        Map.of(
            "threadPool.threadCount", "50",
            "scheduler.batchTriggerAcquisitionMaxCount", "50",
            "jobStore.acquireTriggersWithinLock", "true",
            "jobStore.misfireThreshold", "600000",
            "jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX",
            "jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate",
            "jobStore.dataSource", "store",
            "dataSource.store.provider", "hikaricp",
            "dataSource.store.driver", "org.postgresql.Driver",
            "dataSource.store.URL", url
        ).forEach((name, value) -> settings.setProperty("org.quartz." + name, value));
        settings.setProperty("org.quartz.dataSource.store.maxConnections", "53"); // no thread waits for one
        return new org.quartz.impl.StdSchedulerFactory(settings).getScheduler();
    }
}
