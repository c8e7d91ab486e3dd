package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

type logFlags struct{ level, format string }

func (l *logFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&l.level, "log-level", "info",
		"`LEVEL` of the log on standard error: debug (each request), info, warn or error")
	command.Flags().StringVar(&l.format, "log-format", "console", "`FORMAT` of the log: console or json")
	completeWith(command, "log-level", "debug", "info", "warn", "error")
	completeWith(command, "log-format", "console", "json")
}

func completeWith(command *cobra.Command, flag string, values ...string) {
	// This fails only for an unknown flag.
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func (l *logFlags) logger() (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(l.level)
	if err != nil {
		return nil, fmt.Errorf("--log-level %q is none of debug, info, warn and error", l.level)
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch l.format {
	case "console":
		encoder = zapcore.NewConsoleEncoder(config)
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	default:
		return nil, fmt.Errorf("--log-format %q is neither console nor json", l.format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), nil
}
