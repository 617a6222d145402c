<?php

// The artisan of a Laravel app named Shop, on its defaults. Its command "produce" is a producer.

declare(strict_types=1);

use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Foundation\Application;
use Illuminate\Foundation\Queue\Queueable;
use Illuminate\Support\Facades\Artisan;
use Symfony\Component\Console\Input\ArgvInput;

require 'Illuminate/autoload.php';
require 'Predis/autoload.php';

// Work logs as e2e/internal/job describes.
final class Work implements ShouldQueue
{
    use Queueable;

    public function __construct(private string $id, private float $seconds, private float $due)
    {
    }

    public function handle(): void
    {
        $this->log('job started', ['waited' => (int) ((microtime(true) - $this->due) * 1e9)]);
        // A signal ends a sleep, which real work would not notice.
        $end = microtime(true) + $this->seconds;
        while (microtime(true) < $end) {
            usleep(10_000);
        }
        $this->log('job finished', []);
    }

    /** @param array<string, int> $fields */
    private function log(string $message, array $fields): void
    {
        $time = (new DateTimeImmutable())->format('Y-m-d\TH:i:s.up');
        fwrite(STDOUT, json_encode(['time' => $time, 'msg' => $message, 'id' => $this->id, ...$fields]) . "\n");
    }
}

// What a .env file would hold. The environment overrides it.
$_SERVER += [
    'APP_NAME' => 'Shop', 'QUEUE_CONNECTION' => 'redis', 'REDIS_CLIENT' => 'predis',
    'CACHE_STORE' => 'array', 'QUEUE_FAILED_DRIVER' => 'null', 'LOG_CHANNEL' => 'stderr',
];
$base = sys_get_temp_dir() . '/laravel';
is_dir("$base/bootstrap/cache") || mkdir("$base/bootstrap/cache", recursive: true);

$app = Application::configure($base)->withExceptions()->create();
$app->booted(fn () => Artisan::command('produce', function (): void {
    while ($line = fgets(STDIN)) {
        $job = json_decode($line);
        Work::dispatch($job->id, $job->seconds, $job->due)->onQueue(getenv('QUEUE'))->delay((int) ceil($job->delay) ?: null);
        fwrite(STDOUT, "ok\n");
    }
}));
exit($app->handleCommand(new ArgvInput()));
