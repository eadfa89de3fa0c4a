package main

import "github.com/spf13/cobra"

func reportCommand(*console) *cobra.Command { return &cobra.Command{Use: "report", Hidden: true} }
