package service

import (
	"os"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

// Log holds the settings of the logger.
type Log struct {
	Level string `env:"LOG_LEVEL" envDefault:"info"`
	// Format is "console" or "json". Unset, it is console on a terminal.
	Format string `env:"LOG_FORMAT"`
}

// LoadLogger returns the logger that the environment asks for.
func LoadLogger() (*zap.Logger, error) {
	var settings Log
	if err := Load(&settings); err != nil {
		return nil, err
	}
	return settings.Logger()
}

// Logger returns a logger that writes to standard error.
func (l Log) Logger() (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(strings.ToLower(l.Level))
	if err != nil || level > zapcore.ErrorLevel {
		return nil, BadSetting("LOG_LEVEL", l.Level, "debug, info, warn or error")
	}
	onTerminal := term.IsTerminal(int(os.Stderr.Fd()))
	fields := zap.NewProductionEncoderConfig()
	fields.TimeKey = "time"
	fields.EncodeTime = zapcore.ISO8601TimeEncoder
	fields.EncodeDuration = zapcore.StringDurationEncoder

	var encoder zapcore.Encoder
	switch format := strings.ToLower(l.Format); {
	case format == "console", format == "" && onTerminal:
		fields.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
		fields.EncodeLevel = zapcore.CapitalLevelEncoder
		fields.ConsoleSeparator = " "
		encoder = zapcore.NewConsoleEncoder(fields)
	case format == "json", format == "":
		encoder = zapcore.NewJSONEncoder(fields)
	default:
		return nil, BadSetting("LOG_FORMAT", l.Format, "console or json")
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), nil
}

// LoggerOrNop returns log, or a logger that discards everything if log is nil.
func LoggerOrNop(log *zap.Logger) *zap.Logger {
	if log == nil {
		return zap.NewNop()
	}
	return log
}
