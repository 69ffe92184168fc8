package cronspec

// A dialect is one program's rules for the fields of a spec. The source of each
// rule is given in docs/cron.md.
type dialect struct {
	prefix string // that selects it
	origin string // the program, for messages

	layouts     [][]position // the orders of fields, one for each number of fields
	layoutsText string       // the same in words

	days     dayRule
	weekdays weekdayNumbers

	question    questionRule
	specialDays bool // L, W and # may be used
	// quartzSyntax allows ranges that wrap around, a step with nothing before it
	// and a lone L for Saturday. It forbids lists with L or # in the day of week.
	quartzSyntax bool
	// noStepAfterName refuses JAN/3, where the program would ignore the step.
	noStepAfterName bool
	// allHoursAreFixed makes 0-23 a fixed time as far as daylight saving goes.
	allHoursAreFixed bool
}

// A dayRule says how the day of month and the day of week combine.
type dayRule int

const (
	// Either may match, unless one has an item that is a star with no step.
	eitherUnlessStarItem dayRule = iota
	// Either may match, unless one begins with a star.
	eitherUnlessLeadingStar
	bothMustMatch
	// Exactly one must be a question mark, and the other decides.
	oneIsQuestionMark
)

// A questionRule says where a question mark may stand for a star.
type questionRule int

const (
	questionAnywhere questionRule = iota
	questionAsWholeDayField
	questionNowhere
)

// weekdayNumbers say how a dialect numbers the days of the week.
type weekdayNumbers struct {
	min      int // the lowest number; the highest is always 7
	sunday   int // the number that SUN stands for
	monday   int // the number that MON stands for, and so on to SAT
	starFrom int // where a star begins, which matters with a step
	stepTo   int // where a step from a single value ends
}

var (
	fiveFields  = []position{minute, hour, dayOfMonth, month, dayOfWeek}
	withSeconds = []position{second, minute, hour, dayOfMonth, month, dayOfWeek}
	withYear    = []position{minute, hour, dayOfMonth, month, dayOfWeek, year}
	allFields   = []position{second, minute, hour, dayOfMonth, month, dayOfWeek, year}

	sundayIsOne = weekdayNumbers{min: 1, sunday: 1, monday: 2, starFrom: 1, stepTo: 7}
)

const fiveFieldsText = "minute, hour, day of month, month, day of week"

var (
	// robfig also reads a spec that names no dialect, if the others agree with it.
	robfig = &dialect{
		prefix: "robfig:", origin: "robfig/cron",
		layouts: [][]position{fiveFields, withSeconds}, layoutsText: "5 (" + fiveFieldsText + ") or 6 (seconds first)",
		days:     eitherUnlessStarItem,
		weekdays: weekdayNumbers{monday: 1, stepTo: 6},
		question: questionAnywhere, specialDays: true,
	}
	crontab = &dialect{
		prefix: "crontab:", origin: "crontab",
		layouts: [][]position{fiveFields}, layoutsText: "5 (" + fiveFieldsText + ")",
		days:     eitherUnlessLeadingStar,
		weekdays: weekdayNumbers{monday: 1, stepTo: 7},
		question: questionNowhere, allHoursAreFixed: true,
	}
	spring = &dialect{
		prefix: "spring:", origin: "Spring",
		layouts: [][]position{withSeconds}, layoutsText: "6 (second, " + fiveFieldsText + ")",
		days:     bothMustMatch,
		weekdays: weekdayNumbers{sunday: 7, monday: 1, starFrom: 1, stepTo: 7},
		question: questionAsWholeDayField, specialDays: true,
	}
	quartz = &dialect{
		prefix: "quartz:", origin: "Quartz",
		layouts: [][]position{withSeconds, allFields}, layoutsText: "6 (second, " + fiveFieldsText + ") or 7 (year last)",
		days: oneIsQuestionMark, weekdays: sundayIsOne,
		question: questionAsWholeDayField, specialDays: true, quartzSyntax: true, noStepAfterName: true,
	}
	aws = &dialect{
		prefix: "aws:", origin: "AWS",
		layouts: [][]position{withYear}, layoutsText: "6 (" + fiveFieldsText + ", year)",
		days: oneIsQuestionMark, weekdays: sundayIsOne,
		question: questionAsWholeDayField, specialDays: true, quartzSyntax: true,
	}

	dialects = []*dialect{robfig, crontab, spring, quartz, aws}
)
